// Keys against SELECT, over random tables. LOCKSTEP_SEED=<number> tries other ones.

#include "integration/sources/mysql/binlog/columns.h"
#include "integration/sources/mysql/binlog/random_columns.h"

namespace lockstep::test {
namespace {

using Use = RandomColumn::Use;

constexpr int rows_per_table = 12;

struct RandomTable {
  std::string name;
  std::vector<RandomColumn> columns;
  rules::RuleSpec rule;
  std::string select;
};

class Random : public ColumnTest {
 protected:
  static uint64_t seed() {
    const char* chosen = getenv("LOCKSTEP_SEED");
    return (chosen == nullptr ? 1 : std::stoull(chosen)) * 100 +
           (2 * static_cast<uint64_t>(GetParam().product)) + (GetParam().full_metadata ? 1 : 0);
  }

  RandomTable create_table(const std::string& name) {
    RandomTable table{.name = name, .rule = {.table = "shop." + name}, .select = "SELECT id"};
    std::string definitions;
    for (int i = 0, count = random.between(1, 24); i < count; ++i) {
      const RandomColumn& column = table.columns.emplace_back(random.column());
      definitions += fmt::format("c{} {} NULL, ", i, column.type);
      if (column.use == Use::filler) continue;
      const std::string label =
          fmt::format("{}.c{} {}", name, i, column.type.substr(0, column.type.find_first_of('\'')));
      table.rule.keys.push_back(fmt::format("{}:${{id}}:${{c{}}}", label, i));
      table.select +=
          fmt::format(", c{}{} AS `{}`", i, column.use == Use::key ? "" : " | 0", label);
    }
    table.rule.keys.push_back(name + ":${id}:${id}");
    table.select += fmt::format(", id AS {0} FROM {0}", name);
    if (mariadb()) sql("SET GLOBAL mysql56_temporal_format = {}", !random.one_in(4));
    sql("CREATE TABLE {} ({}id INT PRIMARY KEY) ENGINE {}", name, definitions, engine(table));
    return table;
  }

  /// InnoDB refuses rows that could be very wide.
  std::string engine(const RandomTable& table) {
    return table.columns.size() > 12 || random.one_in(4) ? "MyISAM" : "InnoDB";
  }

  std::string assignments(const RandomTable& table) {
    std::string text;
    for (size_t i = 0; i < table.columns.size(); ++i) {
      text += fmt::format("c{} = {}, ", i, random.one_in(8) ? "NULL" : table.columns[i].value());
    }
    return text;
  }

  void choose_compression() {
    sql("SET {} = {}", mariadb() ? "GLOBAL log_bin_compress" : "binlog_transaction_compression",
        random.one_in(2));
  }

  /// Past 64 KB, MySQL stores a document in another form.
  std::string json_document() {
    const auto scalar = [&] { return random.json_scalar(); };
    return fmt::format(R"({{"pad": "{}", "skipped": [{{"a": {}}}, []], "a": {},)"
                       R"( "o": {{"odd name": {}, "é": {}}}, "l": [{}, {}, {}, {{"b": {}}}]}})",
                       std::string(random.one_in(8) ? 70'000 : 500, 'x'), scalar(), scalar(),
                       scalar(), scalar(), scalar(), scalar(), scalar(), scalar());
  }

  std::string json_edits() {
    std::string edited = "j";
    for (int left = random.between(1, 3); left > 0; --left) {
      const std::string path = random.pick({"$.a", R"($.o."odd name")", "$.l[0]", "$.l[1]", "$.z"});
      edited = random.one_in(3) && path != "$.l[1]" && path != "$.l[0]"
                   ? fmt::format("JSON_REMOVE({}, '{}')", edited, path)
                   : fmt::format("{}({}, '{}', {})", random.pick({"JSON_SET", "JSON_REPLACE"}),
                                 edited, path, random.pick({"7", "-70000", "'s'", "TRUE", "1.50"}));
    }
    return random.one_in(3)
               ? fmt::format("JSON_REMOVE({}, '$.l[{}]')", edited, random.between(0, 2))
               : edited;
  }

  RandomColumns random{seed(), mariadb()};
};

TEST_P(Random, KeysAreWhatSelectReturns) {
  const bool is_main = mariadb() || GetParam().product == Product::mysql_8_4;
  std::vector<RandomTable> tables;
  std::vector<rules::RuleSpec> rules;
  while (tables.size() < (is_main ? 30U : 8U)) {
    rules.push_back(tables.emplace_back(create_table(fmt::format("t{}", tables.size()))).rule);
  }
  SourceFixture source(server(), rules);
  Keys expected;
  for (const RandomTable& table : tables) {
    choose_compression();
    for (int id = 0; id < rows_per_table; ++id) {
      sql("INSERT {} SET {}id = {}", table.name, assignments(table), id);
    }
    add_keys(sql("{}", table.select), expected);
  }
  expect_keys(source.replay(), expected);

  // The old values can now come only from before images.
  for (const RandomTable& table : tables) {
    choose_compression();
    sql("UPDATE {} SET {}id = -id - 1 WHERE id % 2 = 0", table.name, assignments(table));
    sql("DELETE FROM {} WHERE id > 0", table.name);
    add_keys(sql("{}", table.select), expected);
  }
  expect_keys(source.replay(), expected);
  if (mariadb()) run("SET GLOBAL log_bin_compress = OFF, mysql56_temporal_format = ON");
}

TEST_P(Random, JsonValuesAreWhatJsonExtractReturns) {
  constexpr std::string_view paths[] = {"$.a",    R"($.o."odd name")", R"($.o."é")", "$.l[0]",
                                        "$.l[1]", "$.l[2].b",          "$.l[3].b",   "$.a[0]",
                                        "$.z"};
  rules::RuleSpec rule{.table = "shop.t"};
  std::string select = "SELECT id";
  for (const std::string_view path : paths) {
    rule.keys.push_back(fmt::format("p{0}:${{id}}:${{j|json('{0}')}}", path));
    select += fmt::format(", JSON_UNQUOTE(JSON_EXTRACT(j, '{0}')) AS `p{0}`", path);
  }
  run("CREATE TABLE t (other JSON, j JSON, id INT PRIMARY KEY)");
  if (!mariadb()) run("SET binlog_row_value_options = PARTIAL_JSON");
  SourceFixture source(server(), {rule});
  constexpr int documents = 100;
  for (int id = 0; id < documents; ++id) {
    sql("INSERT t VALUES ('[1]', CONVERT(X'{}' USING utf8mb4), {})", to_hex(json_document()), id);
  }
  Keys expected;
  add_keys(sql("{} FROM t", select), expected);
  for (int id = 0; id < documents; ++id) {
    sql("UPDATE t SET j = {} WHERE id = {}", json_edits(), id);
  }
  add_keys(sql("{} FROM t", select), expected);
  expect_keys(source.replay(), expected);
}

INSTANTIATE_TEST_SUITE_P(Main, Random, main_servers, testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Other, Random, other_versions, testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::test
