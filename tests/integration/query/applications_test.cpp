// queries.sql has queries in the manner of applications and their ORMs, each under a line that
// names the rule's table. After each line of writes.sql, the server's own results say which keys
// must go.

#include <gmock/gmock.h>

#include "base/text.h"
#include "sources/mysql/joins/plans.h"
#include "support/source/source_fixture.h"

namespace lockstep::test {
namespace {

std::vector<std::string> lines_of(const std::string& file) {
  const std::string text = lab::read_file(QUERY_FOLDER "/" + file);
  const std::vector<std::string_view> lines = split(trim(text), '\n');
  return {lines.begin(), lines.end()};
}

std::string with_values(std::string sql, const std::map<std::string, std::string>& values) {
  for (const auto& [mark, value] : values) {
    for (size_t at = 0; (at = sql.find(mark)) != std::string::npos;) {
      sql.replace(at, mark.size(), value);
    }
  }
  return sql;
}

class Applications : public testing::TestWithParam<lab::Product> {
 protected:
  void SetUp() override {
    REQUIRE_SERVER(GetParam());
    server().sql(lab::read_file(QUERY_FOLDER "/schema.sql"));
    connection.emplace(root_at(server().address()));
    connection->query("USE app");
    connection->query("SET sql_mode = ''");
    const std::vector<std::string> lines = lines_of("queries.sql");
    for (size_t i = 0; i < lines.size(); i += 2) {
      if (lines[i].ends_with(GetParam() == lab::Product::mariadb ? "MySQL" : "MariaDB")) continue;
      specs.push_back({.table = "app." + lines[i].substr(3, lines[i].find(':') - 3),
                       .keys = {fmt::format("line{}:${{id}}", i + 1)},
                       .columns = {"id"},
                       .origin = lines[i],
                       .depends_on = {lines.at(i + 1)}});
    }
  }

  static lab::DatabaseServer& server() { return shared_database(GetParam()); }

  /// By key.
  std::map<std::string, std::vector<mysql::Row>> results() {
    std::map<std::string, std::vector<mysql::Row>> all;
    for (const rules::RuleSpec& spec : specs) {
      const mysql::Result rows = connection->query("SELECT * FROM " + spec.table);
      for (const mysql::Row& row : rows.rows) {
        std::map<std::string, std::string> values{{"?", "1"}};
        for (size_t i = 0; i < row.size(); ++i) {
          const std::string literal = rows.columns[i] == "email" && row[i]
                                          ? connection->quote(*row[i])
                                          : row[i].value_or("NULL");
          values["${" + rows.columns[i] + "}"] = literal;
        }
        std::vector<mysql::Row>& result = all[with_values(spec.keys[0], values)];
        result = connection->query(with_values(spec.depends_on[0], values)).rows;
        std::ranges::sort(result);
      }
    }
    return all;
  }

  /// As "table.column". With a constant key no table needs a tie.
  std::set<std::string> columns_read_by(const std::string& sql) {
    const rules::RuleSet set(
        rules::RuleSetSpec{{{.table = "app.other", .keys = {"k"}, .depends_on = {sql}}}});
    const joins::QueryPlan plan = joins::read_plans(set, *connection, "").at(0);
    EXPECT_EQ(plan.problem, "");
    std::set<std::string> read;
    for (const query::Watch& watch : plan.watches) {
      for (const query::Column& column : watch.columns)
        read.insert(watch.table.table + "." + column.name);
    }
    return read;
  }

  std::optional<mysql::Connection> connection;
  std::vector<rules::RuleSpec> specs;
};

TEST_P(Applications, LoseEachKeyWhoseResultChanges) {
  SourceFixture source(server(), specs);
  std::set<std::string> tried;
  auto before = results();
  for (const std::string& write : lines_of("writes.sql")) {
    connection->query(write);
    const Seen seen = source.replay();
    EXPECT_THAT(seen.sweeps, testing::IsEmpty()) << write;
    auto after = results();
    for (const auto& [key, result] : before) {
      if (!after.contains(key) || after[key] == result) continue;
      tried.insert(key.substr(0, key.find(':')) + ":${id}");
      EXPECT_TRUE(seen.keys.contains(key)) << key << " is stale after " << write;
    }
    before = std::move(after);
  }
  for (const rules::RuleSpec& spec : specs) {
    EXPECT_TRUE(tried.contains(spec.keys[0])) << "no write changes " << spec.origin;
  }
}

TEST_P(Applications, KeepEveryKeyWhenAnUnreadColumnChanges) {
  // A generated column counts as all of its table's.
  std::erase_if(
      specs, [](const rules::RuleSpec& spec) { return spec.origin.ends_with("generated column"); });
  SourceFixture source(server(), specs);
  for (const char* table : {"users", "posts", "tags", "comments"}) {
    connection->query(fmt::format("UPDATE {} SET unread = 1", table));
  }
  EXPECT_EQ(source.replay(), Seen());
}

// A server keeps a view in words of its own.
TEST_P(Applications, ReadTheSameColumnsThroughAView) {
  connection->query("CREATE TABLE other (id INT)");
  for (const rules::RuleSpec& spec : specs) {
    const std::string sql = with_values(
        spec.depends_on[0], {{"?", "1"}, {"${id}", "1"}, {"${user_id}", "1"}, {"${email}", "'a'"}});
    std::vector<std::string> names = connection->query(sql).columns;
    for (size_t i = 0; i < names.size(); ++i) names[i] = fmt::format("c{}", i);
    connection->query(
        fmt::format("CREATE OR REPLACE VIEW kept ({}) AS {}", join(names, ", "), sql));
    EXPECT_EQ(columns_read_by("SELECT * FROM kept"), columns_read_by(sql)) << spec.origin;
  }
}

INSTANTIATE_TEST_SUITE_P(, Applications,
                         testing::Values(lab::Product::mariadb, lab::Product::mysql_8_4),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::test
