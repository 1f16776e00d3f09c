#include "integration/sources/mysql/joins/draw.h"

#include <fmt/core.h>

namespace lockstep::test {
namespace {

constexpr int ids = 5;

// An alias of "" is the rule's row.
std::string column_of(const std::string& alias, const std::string& column) {
  return alias.empty() ? "${" + column + "}" : alias + "." + column;
}

}  // namespace

std::string Draw::pick(const std::vector<std::string>& options) {
  return options[below(static_cast<int>(options.size()))];
}

std::string Draw::value(const std::string& column) {
  if (column == "s") return pick({"'a'", "'A'", "'á'", "'b'", "'b '", "'1'", "'2up'", "NULL"});
  if (column == "b" && one_in(4)) return "NULL";
  return std::to_string(1 + below(column == "v" ? 3 : ids));
}

std::string Draw::row(int id) {
  std::string text = "(" + std::to_string(id);
  for (const char* column : {"a", "b", "s", "v"}) text += ", " + value(column);
  return text + ")";
}

std::vector<std::string> Draw::schema() {
  collation_ = pick({"utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_bin"});
  std::vector<std::string> statements{"DROP DATABASE IF EXISTS drawn", "CREATE DATABASE drawn",
                                      "USE drawn"};
  for (int i = 0; i < tables; ++i) {
    const std::string type = pick({"INT", "BIGINT UNSIGNED", "TINYINT", "DECIMAL(5, 1)"});
    statements.push_back(fmt::format(
        "CREATE TABLE t{} (id INT PRIMARY KEY, a {} NOT NULL, b INT, s VARCHAR(9) CHARSET utf8mb4"
        " COLLATE {}, v INT{})",
        i, type, collation_, pick({"", ", KEY (a), KEY (s)", ", KEY (b, a)", ", UNIQUE (s)"})));
    for (int id = 1; id < ids; ++id) {
      statements.push_back(fmt::format("INSERT IGNORE INTO t{} VALUES {}", i, row(id)));
    }
  }
  statements.emplace_back(
      "CREATE VIEW joined AS SELECT p.id, p.a, q.b, q.s, q.v FROM t1 p LEFT JOIN t2 q ON q.a = "
      "p.b");
  return statements;
}

std::string Draw::write(int table) {
  const int id = 1 + below(ids);
  const std::string column = pick({"id", "a", "a", "b", "b", "s", "s", "v", "v"});
  if (one_in(5)) return fmt::format("REPLACE INTO t{} VALUES {}", table, row(id));
  if (one_in(8)) return fmt::format("DELETE FROM t{} WHERE id = {}", table, id);
  const std::string set = column + " = " + value(column);
  return fmt::format("UPDATE IGNORE t{} SET {} WHERE {} = {}", table, set, pick({"id", "id", "a"}),
                     id);
}

std::string Draw::foreign_key() {
  const Tie tie{table(), table()};
  const std::string columns = ties_.empty() ? "b" : pick({"b", "b", "a", "s", "b, s", "id"});
  const std::string referenced = columns == "s" ? "s" : columns == "b, s" ? "id, s" : "id";
  if (columns == "b") ties_.push_back(tie);
  const bool is_nullable = columns != "a" && columns != "id";
  const auto action = [&] {
    return pick({"CASCADE", "CASCADE", "CASCADE", is_nullable ? "SET NULL" : "CASCADE",
                 is_nullable ? "SET NULL" : "RESTRICT"});
  };
  const std::string on_delete = action();
  return fmt::format(
      "ALTER TABLE {} ADD CONSTRAINT f{} FOREIGN KEY ({}) REFERENCES {} ({}) ON DELETE {} ON "
      "UPDATE {}",
      tie.child, ++constraints_, columns, tie.parent, referenced, on_delete, action());
}

std::vector<std::string> Draw::foreign_keys() {
  std::vector<std::string> statements;
  statements.reserve(tables + 7);
  for (int i = 0; i < tables; ++i) {
    statements.push_back(fmt::format("ALTER TABLE t{} ADD UNIQUE (id, s)", i));
  }
  for (int i = 3 + below(3); i > 0; --i) statements.push_back(foreign_key());
  return statements;
}

std::vector<std::string> Draw::refill() {
  std::vector<std::string> statements;
  for (int i = 0; i < tables; ++i) {
    for (int id = 1; id < ids; ++id) {
      statements.push_back(fmt::format("INSERT IGNORE INTO t{} VALUES {}", i, row(id)));
    }
  }
  return statements;
}

std::vector<std::string> Draw::adoption_and_loss() {
  const Tie& tie = ties_[below(static_cast<int>(ties_.size()))];
  const std::string parent = value("id");
  const std::string child = value("id");
  const std::string other = value("id");
  const std::string text = value("s");
  return {pick({fmt::format("UPDATE {} SET b = {} WHERE id = {}", tie.child, parent, child),
                fmt::format("REPLACE INTO {} (id, a, b, s, v) VALUES ({}, {}, {}, {}, 1)",
                            tie.child, child, other, parent, text)}),
          pick({fmt::format("DELETE FROM {} WHERE id = {}", tie.parent, parent),
                fmt::format("UPDATE {} SET id = id + {} WHERE id = {}", tie.parent, other, parent),
                fmt::format("UPDATE {} SET s = {} WHERE id = {}", tie.parent, text, parent)})};
}

std::vector<std::string> Draw::migration() {
  const std::string name = table();
  if (one_in(4)) return {foreign_key()};
  if (one_in(12)) return {"TRUNCATE " + name};
  if (one_in(8)) {
    return {"CREATE TABLE fresh LIKE " + name,
            fmt::format("INSERT INTO fresh (id, a, b, s, v) SELECT id, a, b, s, v FROM {}", name),
            fmt::format("RENAME TABLE {0} TO old, fresh TO {0}", name), "DROP TABLE old"};
  }
  const std::string constraint = "f" + std::to_string(1 + below(constraints_));
  if (one_in(4)) {
    std::vector<std::string> statements;
    statements.reserve(tables);
    for (int i = 0; i < tables; ++i) {
      statements.push_back(fmt::format("ALTER TABLE t{} DROP FOREIGN KEY {}", i, constraint));
    }
    return statements;
  }
  return {"ALTER TABLE " + name + " " +
          pick({"ADD z INT INVISIBLE", "ADD z INT INVISIBLE FIRST", "DROP z", "ENGINE = InnoDB",
                "ALTER v SET DEFAULT 3", "ADD KEY (v)", "DROP v, ADD v INT DEFAULT 2",
                "CHANGE b v INT, CHANGE v b INT", "MODIFY v BIGINT",
                "MODIFY s VARCHAR(12) CHARSET utf8mb4 COLLATE " + collation_})};
}

// Each has the columns of a table.
std::string Draw::relation(int depth) {
  if (depth == 0 || !one_in(3)) return table();
  const std::string first = table();
  const std::string second = table();
  return pick(
      {"joined", "common",
       fmt::format("(SELECT p.id, p.a, p.b, p.s, SUM(q.v) v FROM {} p LEFT JOIN {} q ON q.a = p.b "
                   "GROUP BY p.id)",
                   first, second),
       fmt::format("(SELECT q.id, q.a, q.b, q.s, SUM(p.v) v FROM {} p LEFT JOIN {} q ON q.a = p.b "
                   "GROUP BY q.id)",
                   first, second),
       fmt::format("(SELECT * FROM {} WHERE v > 1)", first),
       fmt::format("(SELECT * FROM {} ORDER BY v, id LIMIT 2)", first),
       fmt::format("(SELECT * FROM {} UNION ALL SELECT * FROM {})", first, second),
       fmt::format("(SELECT MIN(id) id, a, MAX(b) b, NULL s, SUM(v) v FROM {} GROUP BY a)", first),
       fmt::format("(SELECT id, a, b, s, RANK() OVER (ORDER BY v) v FROM {})", first),
       fmt::format("(SELECT p.id, a, q.b, p.s, q.v FROM {} p JOIN {} q USING (a))", first,
                   second)});
}

std::string Draw::link(const std::string& own, const std::string& other) {
  const bool by_text = one_in(5);
  const std::string left = by_text ? "s" : pick({"id", "a", "a", "b"});
  const std::string right = by_text != one_in(12) ? "s" : pick({"id", "id", "a", "b"});
  const std::string text = column_of(own, left) + " = " + column_of(other, right);
  return one_in(8) ? text + " AND " + link(own, other) : text;
}

std::string Draw::condition(const Aliases& visible, int depth) {
  const std::string outer = pick(visible);
  if (depth == 0 || one_in(2)) {
    return outer + pick({".v = 1", ".v > 1", ".s = 'a'", ".s = 'b'", ".b IS NULL", ".a = 2",
                         ".b IS NOT NULL", ".b IS NOT NULL", ".id IS NOT NULL", ".s IS NOT NULL",
                         ".v = 2 OR " + outer + ".a = 1"});
  }
  Aliases inner;
  const std::string negation = one_in(3) ? "NOT " : "";
  if (one_in(2)) return negation + "EXISTS (SELECT 1 " + body(outer, depth - 1, inner) + ")";
  const std::string from = body(pick({outer, "", "-", "-"}), depth - 1, inner);
  const std::string left = column_of(outer, pick({"id", "a", "b"}));
  const std::string listed = pick(inner);
  const std::string column = pick({"id", "a", "b"});
  const std::string guarded = one_in(4) ? pick(inner) : listed;
  const std::string guard = one_in(2) ? fmt::format(" AND {}.{} IS NOT NULL", guarded, column) : "";
  return fmt::format("{} {}IN (SELECT {}.{} {}{})", left, negation, listed, column, from, guard);
}

// FROM and WHERE, tied to `anchor` unless that is "-".
std::string Draw::body(const std::string& anchor, int depth, Aliases& own) {
  own.push_back(alias());
  std::string from = "FROM " + relation(depth) + " " + own.back();
  std::string where = " WHERE TRUE";
  for (int joins = below(depth + 1); joins > 0; --joins) {
    const std::string earlier = pick(own);
    own.push_back(alias());
    from += pick({" JOIN ", " JOIN ", " LEFT JOIN ", " LEFT JOIN ", " RIGHT JOIN "});
    from += relation(depth) + " " + own.back();
    from += " ON " + link(own.back(), earlier);
    if (one_in(3)) from += " AND " + condition(own, 0);
    if (anchor != "-" && one_in(6)) from += " AND " + link(pick(own), anchor);
  }
  if (depth > 0 && one_in(6)) {
    const std::string earlier = pick(own);
    own.push_back(alias());
    from += ", " + table() + " " + own.back();
    where += " AND " + link(earlier, own.back());
  }
  if (anchor != "-" && !one_in(10)) where += " AND " + link(one_in(2) ? own[0] : pick(own), anchor);
  if (one_in(2)) where += " AND " + condition(own, depth);
  return from + where;
}

std::string Draw::query() {
  Aliases own;
  const std::string from = body("", 2, own);
  const std::string first = pick(own) + ".v";
  std::string second = pick(own);
  if (one_in(4)) {
    Aliases inner;
    const std::string inner_from = body(second, 1, inner);
    second = fmt::format("(SELECT SUM({}.v) {})", pick(inner), inner_from);
  } else {
    second += pick({".id", ".v", ".b"});
  }
  if (one_in(5)) return fmt::format("(SELECT {}, COUNT(*) {} GROUP BY 1)", first, from);
  return fmt::format("(SELECT {}, {} {}{})", first, second, from,
                     one_in(5) ? " ORDER BY 1, 2 LIMIT 2" : "");
}

rules::RuleSpec Draw::rule(const std::string& prefix) {
  rules::RuleSpec spec{.table = "drawn." + table()};
  spec.keys = {prefix + column_of("", pick({"id", "id", "id", "a", "s"}))};
  if (one_in(2)) spec.columns = {"id"};
  std::string sql = "WITH common AS (SELECT * FROM " + table() + " WHERE v < 3) ";
  sql += "SELECT * FROM ";
  sql += query().insert(0, "(SELECT 0 c, 0 d UNION ALL ");
  if (one_in(8)) sql += " UNION " + query();
  spec.depends_on = {sql + ") result"};
  return spec;
}

rules::RuleSpec Draw::plain_rule(const std::string& prefix) {
  rules::RuleSpec spec{.table = "drawn." + table()};
  spec.keys = {prefix + column_of("", pick({"id", "id", "a", "b", "s"}))};
  if (one_in(2)) spec.columns = {pick({"id", "b", "s", "v"})};
  return spec;
}

}  // namespace lockstep::test
