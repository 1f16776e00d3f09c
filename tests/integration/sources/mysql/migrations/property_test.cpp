// Random ALTERs and writes, read by a stream that lags behind all of them, or was restarted.

#include <random>

#include "base/text.h"
#include "integration/sources/mysql/stream/shop.h"
#include "sources/mysql/client/connection.h"

namespace lockstep::test {
namespace {

/// Each has a rule of its own, which reads only it. No rule reads x, y or z.
const std::vector<std::string> read_columns{"a", "b", "c", "d"};
const std::vector<std::string> any_column{"a", "b", "c", "d", "x", "y", "z", "x", "y", "z"};

class Draw {
 public:
  explicit Draw(unsigned seed) : random_(seed) {}

  std::string statement() {
    if (random_() % 2 == 0) {
      return fmt::format("UPDATE t SET {} = {} WHERE id = {}", one_of(any_column),
                         one_of({"NULL", "0", "7", "300", "1.25", "'Ann '"}), 1 + (random_() % 3));
    }
    std::string clauses = clause();
    while (random_() % 3 == 0) clauses += ", " + clause();
    return "ALTER TABLE t " + clauses;
  }

  std::string type() {
    return one_of({"INT", "INT", "INT", "BIGINT", "TINYINT", "INT NOT NULL", "INT(4) ZEROFILL",
                   "VARCHAR(2)", "VARCHAR(9)", "VARCHAR(20) COLLATE utf8mb4_bin", "CHAR(9)", "TEXT",
                   "DECIMAL(9,2)", "DECIMAL(12,1)", "ENUM('7','0')", "ENUM('7','0','300')"});
  }

 private:
  std::string one_of(const std::vector<std::string>& choices) {
    return choices[random_() % choices.size()];
  }

  std::string clause() {
    const std::string name = one_of(any_column);
    const std::string other = one_of(any_column);
    const std::string defined = type() + one_of({"", "", " FIRST", " AFTER id", " AFTER " + other});
    return one_of({"ADD " + name + " " + defined, "ADD " + name + " " + defined, "DROP " + name,
                   fmt::format("DROP {0}, ADD {0} {1}", name, defined),
                   "MODIFY " + name + " " + defined, "MODIFY " + name + " " + defined,
                   fmt::format("CHANGE {} {} {}", name, other, defined),
                   fmt::format("RENAME COLUMN {0} TO {1}, RENAME COLUMN {1} TO {0}", name, other),
                   fmt::format("ADD {} INT AS ({} + 1)", name, other),
                   "MODIFY id BIGINT NOT NULL AFTER " + other, "ALTER " + name + " SET DEFAULT '7'",
                   "CONVERT TO CHARACTER SET utf8mb4", "ENGINE = InnoDB"});
  }

  std::mt19937 random_;
};

class RandomMigrations : public OnEachFlavor {
 protected:
  using Values = std::map<std::string, std::string>;  // By key.

  void SetUp() override {
    REQUIRE_SERVER(GetParam());
    root.emplace(root_at(server().address()));
    for (const char* sql :
         {"CREATE DATABASE IF NOT EXISTS drawn", "USE drawn", "SET sql_mode = ''"}) {
      root->query(sql);
    }
    for (const std::string& column : read_columns) {
      rules.push_back({.table = "drawn.t", .keys = {column + ":${id}"}, .columns = {column}});
    }
  }

  static const DatabaseServer& server() { return shared_database(GetParam()); }

  std::optional<mysql::Result> attempt(const std::string& sql) {
    try {
      return root->query(sql);
    } catch (const mysql::SqlError&) {
      return std::nullopt;
    }
  }

  Values values() {
    Values all;
    for (const std::string& column : read_columns) {
      const auto rows = attempt(
          fmt::format("SELECT id, CONCAT('=', {0}), COLLATION({0}) FROM t ORDER BY id", column));
      for (size_t i = 0; i < 3; ++i) {
        all[fmt::format("{}:{}", column, i + 1)] =
            rows ? rows->text(i, 1) + rows->text(i, 2) : "gone";
      }
    }
    return all;
  }

  /// Returns how many rules were spared.
  size_t expect_none_stale(SourceFixture& source, const std::set<std::string>& changed) {
    const Seen seen = source.replay();
    std::set<std::string> swept;
    for (const change::Batch& batch : source.batches()) {
      for (const change::SweepRequest& sweep : batch.sweeps) {
        for (const rules::RuleIndex rule : sweep.rules) swept.insert(read_columns.at(rule));
      }
    }
    for (const std::string& key : changed) {
      EXPECT_TRUE(seen.keys.contains(key) || swept.contains(key.substr(0, 1))) << key;
    }
    return read_columns.size() - swept.size();
  }

  std::optional<mysql::Connection> root;
  std::vector<rules::RuleSpec> rules;
};

TEST_P(RandomMigrations, LeaveNoKeyStaleAndSpareMostRules) {
  const char* wanted = std::getenv("LOCKSTEP_MIGRATION_SEEDS");
  const unsigned seeds = parse_number<unsigned>(wanted != nullptr ? wanted : "").value_or(25);
  size_t spared = 0;
  for (unsigned seed = 0; seed < seeds && !HasFailure(); ++seed) {
    Draw draw(seed);
    std::string script = "CREATE TABLE t (x INT, id INT PRIMARY KEY";
    for (const std::string& column : read_columns) script += ", " + column + " " + draw.type();
    script += ")";
    root->query("DROP TABLE IF EXISTS t");
    root->query(script);
    root->query(
        "INSERT INTO t VALUES (5, 1, 7, 300, 0, 1.25), (6, 2, NULL, 'Ann ', 300, 7),"
        " (7, 3, 1.25, NULL, 'Ann ', 300)");
    SourceFixture source(server(), rules);
    const change::Position start = source.position();
    std::set<std::string> changed;
    Values before = values();
    for (int done = 0; done < 6;) {
      const std::string statement = draw.statement();
      if (!attempt(statement)) continue;
      ++done;
      script += ";\n" + statement;
      for (const auto& [key, value] : values()) {
        if (std::exchange(before[key], value) != value) changed.insert(key);
      }
    }
    SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, script));
    spared += expect_none_stale(source, changed);
    if (std::ranges::any_of(before, [](const auto& item) { return item.second == "gone"; }))
      continue;
    SourceFixture restarted(server(), rules);
    restarted.rewind(start);
    expect_none_stale(restarted, changed);
  }
  EXPECT_GT(spared, seeds * read_columns.size() / 2);
}

ON_BOTH_FLAVORS(RandomMigrations);

}  // namespace
}  // namespace lockstep::test
