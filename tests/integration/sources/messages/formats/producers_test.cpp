// Debezium, Canal and Maxwell read one MySQL beside our own decoder, and all must give its keys.

#include <gmock/gmock.h>

#include <filesystem>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "sources/messages/formats/patterns.h"
#include "sources/messages/formats/reader.h"
#include "support/source/source_fixture.h"

namespace lockstep::test {
namespace {

using messages::Format;
using Names = std::set<std::string>;

struct Column {
  std::string name;
  std::string type;
  std::array<std::string, 3> values;
  std::string filter;
};

const std::vector<Column> columns{
    {"tiny", "TINYINT", {"-128", "127", "0"}},
    {"tiny_u", "TINYINT UNSIGNED", {"255", "128", "1"}},
    {"small_u", "SMALLINT UNSIGNED", {"65535", "32768", "1"}},
    {"medium", "MEDIUMINT", {"-8388608", "8388607", "0"}},
    {"medium_u", "MEDIUMINT UNSIGNED", {"16000000", "8388608", "1"}},
    {"plain", "INTEGER", {"-2147483648", "2147483647", "0"}},
    {"plain_u", "INT UNSIGNED", {"4000000000", "2147483648", "1"}},
    {"big", "BIGINT", {"-9223372036854775808", "9007199254740993", "-1"}},
    {"big_u", "BIGINT UNSIGNED", {"18446744073709551000", "9223372036854775808", "1"}},
    {"filled", "INT(5) ZEROFILL", {"42", "1234567", "0"}},
    {"filled_10", "INT ZEROFILL", {"42", "4000000000", "0"}},
    {"flag", "BOOLEAN", {"TRUE", "FALSE", "2"}},
    {"price", "DECIMAL(10,2)", {"12.5", "-0.01", "0"}},
    {"fine", "NUMERIC(24, 9)", {"0.00000025", "-3.5", "0"}},
    {"whole", "DECIMAL", {"1000", "-9999999999", "128"}},
    {"huge", "DECIMAL(65,30)", {"-" + std::string(35, '9') + ".5", "1e-30", "1e34"}},
    {"filled_price", "DECIMAL(8,2) ZEROFILL", {"1.5", "0", "999999.99"}},
    {"bit_1", "BIT", {"1", "0", "1"}},
    {"bit_12", "BIT(12)", {"2049", "0", "256"}},
    {"bit_32", "BIT(32)", {"4000000000", "0", "1"}},
    {"bit_64", "BIT(64)", {"18446744073709551615", "1099511627776", "1"}},
    {"yr", "YEAR", {"2155", "1901", "0"}},
    {"dt", "DATE", {"'2026-03-01'", "'1969-12-31'", "'9999-12-31'"}},
    {"moment", "DATETIME", {"'2026-03-01 02:00:00'", "'1969-12-31 23:59:59'", "'9999-12-31'"}},
    {"moment_2",
     "DATETIME(2)",
     {"'2026-03-01 02:00:00.5'", "'1969-12-31 23:59:59.99'", "20260101"}},
    {"moment_6",
     "DATETIME(6)",
     {"'2026-03-01 02:00:00.000001'", "'1960-01-01 0:0:0.5'", "20260101"}},
    {"month", "DATETIME", {"'2026-02-28 20:00:00'", "20260101", "19991231"}, "|date('%Y%m')"},
    {"stamp", "TIMESTAMP NULL", {"'2026-03-01 02:00:00'", "'2038-01-19 03:14:07'", "19700102"}},
    {"stamp_3",
     "TIMESTAMP(3) NULL",
     {"'2026-03-01 02:00:00.5'", "'1988-07-01 1:2:3.004'", "20260101"}},
    {"span", "TIME", {"'10:13:23'", "'838:59:59'", "'-25:00:00'"}},
    {"span_2", "TIME(2)", {"'00:00:02.25'", "'23:59:59.99'", "'-00:00:02.25'"}},
    {"span_6", "TIME(6)", {"'00:00:00.000001'", "'100:00:00.5'", "'-01:02:03.000004'"}},
    {"code", "CHAR(5)", {"'ab '", "''", "'é€😀'"}},
    {"name", "VARCHAR(300)", {R"('a"b\\c\n')", "'杭州😀'", "'null!'"}},
    {"note", "TEXT", {"'long text'", "'é'", "''"}},
    {"western", "VARCHAR(9) CHARACTER SET latin1", {"'é€'", "'abc'", "''"}},
    {"chinese", "VARCHAR(9) CHARACTER SET gbk", {"'杭州'", "'abc'", "''"}},
    {"fixed_bytes", "BINARY(4)", {"x'ff80'", "x''", "x'00010203'"}},
    {"token", "BINARY(16)", {"x'0123456789abcdef8000ff'", "x'01'", "REPEAT(x'ff', 16)"}, "|uuid"},
    {"some_bytes", "VARBINARY(9)", {"x'c3a900'", "x''", "x'ff'"}, "|hex"},
    {"many_bytes", "BLOB", {"x'00ff7f80'", "x''", "'abc'"}},
    {"choice", "ENUM('2', '1', 'a,b', 'it''s')", {"'1'", "'a,b'", "'it''s'"}},
    {"rights", "SET('r','w','x')", {"'x,r'", "''", "'w'"}},
    {"doc",
     "JSON",
     {R"('{"a": {"id": 7}}')", R"('{"a": {"id": "é\\"x"}}')", "'[]'"},
     "|json('$.a.id')"},
    {"place", "POINT", {"POINT(1, 2)", "ST_SRID(POINT(3, 4), 4326)", "POINT(0, 0)"}, "|hex"},
};

std::string table_definition() {
  std::string text = "CREATE TABLE shop.t (id INT PRIMARY KEY, f FLOAT, d DOUBLE";
  for (const Column& column : columns) text += ", " + column.name + " " + column.type;
  return text + ")";
}

std::string assignments(size_t value) {
  std::string text = "f = 1.1, d = 2.2";
  for (const Column& column : columns) text += ", " + column.name + " = " + column.values[value];
  return text;
}

std::vector<rules::RuleSpec> rule_for_each_column() {
  std::vector<rules::RuleSpec> rules;
  rules.reserve(columns.size());
  for (const Column& column : columns) {
    rules.push_back({.table = "shop.t",
                     .keys = {fmt::format("{0}:${{id}}:${{{0}{1}}}", column.name, column.filter)}});
  }
  return rules;
}

std::filesystem::path jars() { return lab::cache_folder() / "servers/producers"; }

lab::Command java(const std::string& tool, const std::vector<std::string>& arguments) {
  const std::string folder = jars() / tool;
  lab::Command command{{"java", "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
                        "-XX:-UsePerfData", "-Dfile.encoding=UTF-8",
                        "-Duser.timezone=Asia/Shanghai", "-cp", folder + ":" + folder + "/*"}};
  command.words.insert(command.words.end(), arguments.begin(), arguments.end());
  return command;
}

void prepare(const lab::DatabaseServer& server) {
  server.sql(
      "CREATE USER producer IDENTIFIED WITH mysql_native_password BY 'producer';"
      "GRANT ALL ON *.* TO producer; CREATE DATABASE attic; CREATE DATABASE shop; USE shop;"
      "CREATE TABLE mark (word VARCHAR(20)); CREATE TABLE emptied (id INT);"
      "CREATE TABLE altered (id INT); CREATE TABLE indexed (id INT); CREATE TABLE moved (id INT);" +
      table_definition());
}

const std::string other_modes =
    "other,decimal.handling.mode=string,bigint.unsigned.handling.mode=precise,"
    "binary.handling.mode=hex,time.precision.mode=connect,column.propagate.source.type=.*,"
    "provide.transaction.metadata=true,heartbeat.interval.ms=1000,"
    "event.converting.failure.handling.mode=warn";

/// The three tools, running.
class Tools {
 public:
  explicit Tools(const lab::DatabaseServer& server) : server_(server) {}

  /// Returns what each has written since the last call, once it has caught up with the server.
  std::map<std::string, std::vector<std::string>> take(const std::string& mark) {
    const auto await = [&](const lab::Process& tool, const std::string& start) {
      tool.wait_until([&] { return has_mark(tool, start, mark); }, "show the mark", 5min);
    };
    await(maxwell_, "{");
    await(canal_, "canal ");
    for (const char* name : {"usual-bare ", "typed-bare ", "other-bare "}) await(debezium_, name);

    std::map<std::string, std::vector<std::string>> messages;
    for (const lab::Process* tool : {&maxwell_, &canal_, &debezium_}) {
      const std::string out = tool->out();
      const size_t end = out.rfind('\n') + 1;
      const size_t start = std::exchange(taken_[tool], end);
      for (const std::string_view line :
           split(std::string_view(out).substr(start, end - start), '\n')) {
        const size_t blank = line.find(' ');
        if (line.starts_with('{')) {
          messages["maxwell"].emplace_back(line);
        } else if (blank != std::string_view::npos) {
          messages[std::string(line.substr(0, blank))].emplace_back(line.substr(blank + 1));
        }
      }
    }
    return messages;
  }

 private:
  // A tool starts at its own present, so the mark is made anew until it shows.
  bool has_mark(const lab::Process& tool, const std::string& start, const std::string& mark) {
    const std::string out = tool.out().substr(taken_[&tool]);
    for (const std::string_view line : split(out, '\n')) {
      if (line.starts_with(start) && line.find(R"("word":")" + mark) != std::string::npos)
        return true;
    }
    server_.sql("INSERT INTO shop.mark VALUES ('" + mark + "')");
    std::this_thread::sleep_for(500ms);
    return false;
  }

  const lab::DatabaseServer& server_;
  const std::string port_ = std::to_string(server_.port());
  lab::Process debezium_{java(
      "debezium", {"RunDebezium", port_, "usual",
                   "typed,column.propagate.source.type=.*,skipped.operations=none", other_modes})};
  lab::Process canal_{java("canal", {"RunCanal", port_})};
  lab::Process maxwell_{
      java("maxwell", {"com.zendesk.maxwell.Maxwell", "--host=127.0.0.1", "--port=" + port_,
                       "--user=producer", "--password=producer", "--producer=stdout",
                       "--output_ddl=true", "--filter=exclude: maxwell.*"})};
  std::map<const lab::Process*, size_t> taken_;
};

struct Recording {
  Names decoded;  ///< The keys that our own decoder gives for `rows`.
  std::map<std::string, std::vector<std::string>> start, rows, ddl;
};

Recording record() {
  // Canal and Maxwell, as Maven Central has them, need SHOW MASTER STATUS, which 8.4 dropped.
  const lab::DatabaseServer server(lab::Product::mysql_8_0);
  prepare(server);
  server.sql("SET time_zone = '+00:00'; INSERT INTO shop.t SET id = 1, " + assignments(0));
  SourceFixture decoder(server, rule_for_each_column());
  Tools tools(server);
  Recording recording{.start = tools.take("start")};
  server.sql(fmt::format(
      "SET time_zone = '+00:00'; USE shop; INSERT INTO t SET id = 2, {1};"
      "INSERT INTO t SET id = 3, {2}; INSERT INTO t SET id = 4; UPDATE t SET {1} WHERE id IN (1, "
      "4);"
      "UPDATE t SET id = 5 WHERE id = 2; DELETE FROM t WHERE id = 3; INSERT INTO t SET id = 6, {0}",
      assignments(0), assignments(1), assignments(2)));
  recording.rows = tools.take("rows");
  recording.decoded = decoder.replay().keys;
  server.sql(
      "USE shop; TRUNCATE emptied; ALTER TABLE altered ADD v INT;"
      "ALTER TABLE indexed ADD INDEX (id); RENAME TABLE moved TO attic.kept");
  recording.ddl = tools.take("ddl");
  return recording;
}

std::string column_of(std::string_view key) { return std::string(key.substr(0, key.find(':'))); }

struct Result {
  Names keys;
  Names swept;  ///< The first word of each template.
};

Result read_all(Format format, const std::vector<std::string>& lines, const rules::RuleSet& rules,
                const messages::Options& options) {
  const messages::Reader reader(format, rules, options);
  Result result;
  rules::KeyBatch keys;
  for (const std::string& line : lines) {
    for (const change::SweepRequest& sweep : reader.read(line, keys).sweeps) {
      for (const auto rule : sweep.rules) result.swept.insert(column_of(rules.spec(rule).keys[0]));
    }
  }
  for (size_t i = 0; i < keys.size(); ++i) result.keys.emplace(keys[i].name);
  return result;
}

class Producers : public testing::Test {
 protected:
  enum class Types { unstated, stated };

  void SetUp() override {
    REQUIRE_SERVER(lab::Product::mysql_8_0);
    SKIP_UNLESS_INSTALLED(exists(jars() / "source"), "Debezium, Canal or Maxwell");
    log::set_level(log::Level::error);
    static bool tried = false;
    if (!std::exchange(tried, true)) recording = record();
    ASSERT_TRUE(recording) << "the first test says why";
  }

  /// Only the columns in `swept` ask for a sweep. Only those in `misread`, whose type the docs say
  /// to state, give a key that our decoder does not, or miss one without a sweep.
  static void expect_keys(Format format, const std::string& name, Types types, const Names& swept,
                          const Names& misread = {}) {
    const rules::RuleSet rules({.rules = rule_for_each_column()});
    messages::Options options{.time_zone = "Asia/Shanghai"};
    for (rules::RuleIndex i = 0; types == Types::stated && i < columns.size(); ++i) {
      options.types[i] = {"id int", columns[i].name + " " + columns[i].type};
    }
    const Result result = read_all(format, recording->rows.at(name), rules, options);
    EXPECT_EQ(result.swept, swept);

    std::vector<std::string> different;
    std::ranges::set_symmetric_difference(result.keys, recording->decoded,
                                          std::back_inserter(different));
    Names found_misread;
    std::string shown;
    for (const std::string& key : different) {
      const bool missed = recording->decoded.contains(key);
      if (missed && result.swept.contains(column_of(key))) continue;
      found_misread.insert(column_of(key));
      shown += (missed ? "missed " : "wrong ") + printable(key) + "\n";
    }
    EXPECT_EQ(found_misread, misread) << shown;
  }

  static Names swept_by_ddl(Format format, const std::string& name) {
    rules::RuleSetSpec spec;
    for (const std::string table : {"t", "emptied", "altered", "indexed", "moved"}) {
      spec.rules.push_back({.table = "shop." + table, .keys = {table + ":${id}"}});
    }
    return read_all(format, recording->ddl.at(name), rules::RuleSet(spec), {}).swept;
  }

  static inline std::optional<Recording> recording;
};

TEST_F(Producers, OurDecoderGivesKeysForEveryColumn) {
  Names seen;
  for (const std::string& key : recording->decoded) seen.insert(column_of(key));
  EXPECT_EQ(seen.size(), columns.size());
}

TEST_F(Producers, CanalGivesOurKeys) {
  expect_keys(Format::canal, "canal", Types::unstated, {"western", "chinese"});
}

TEST_F(Producers, DebeziumGivesOurKeysWithSourceTypes) {
  expect_keys(Format::debezium, "typed", Types::unstated, {});
}

TEST_F(Producers, DebeziumSweepsWhatItsUsualSchemaLeavesOpen) {
  expect_keys(Format::debezium, "usual", Types::unstated,
              {"big", "big_u", "moment", "moment_2", "moment_6", "span", "span_2", "span_6"},
              {"filled", "filled_10", "filled_price"});
}

TEST_F(Producers, DebeziumGivesOurKeysWithStatedTypes) {
  expect_keys(Format::debezium, "usual", Types::stated, {});
  expect_keys(Format::debezium, "usual-bare", Types::stated, {});
}

TEST_F(Producers, DebeziumNeedsTypesOrASchemaForAllButIntegersAndText) {
  expect_keys(Format::debezium, "usual-bare", Types::unstated,
              {"tiny",        "medium",     "plain",        "big",    "big_u",  "price",  "fine",
               "whole",       "huge",       "filled_price", "bit_12", "bit_32", "bit_64", "dt",
               "moment",      "moment_2",   "moment_6",     "month",  "span",   "span_2", "span_6",
               "fixed_bytes", "some_bytes", "many_bytes",   "choice", "place"},
              {"filled", "filled_10", "huge", "yr", "dt", "moment", "moment_2", "moment_6", "span",
               "span_2", "span_6", "many_bytes"});
}

TEST_F(Producers, DebeziumInOtherModesGivesOurKeysOrSweeps) {
  expect_keys(Format::debezium, "other", Types::unstated,
              {"moment", "moment_2", "moment_6", "month", "span", "span_2", "span_6", "fixed_bytes",
               "token", "some_bytes", "many_bytes"});
}

TEST_F(Producers, DebeziumsSnapshotDeletesTheKeysOfItsRows) {
  const rules::RuleSet rules({.rules = rule_for_each_column()});
  const Names keys = read_all(Format::debezium, recording->start.at("typed"), rules, {}).keys;
  EXPECT_EQ(keys.size(), columns.size());
  EXPECT_THAT(keys, testing::IsSubsetOf(recording->decoded));
}

TEST_F(Producers, MaxwellGivesOurKeysWithStatedTypes) {
  expect_keys(Format::maxwell, "maxwell", Types::stated,
              {"bit_64", "span", "span_2", "span_6", "place"});
}

TEST_F(Producers, MaxwellNeedsTypesForWhatLooksLikeOtherValues) {
  expect_keys(
      Format::maxwell, "maxwell", Types::unstated,
      {"fixed_bytes", "some_bytes", "many_bytes", "span", "span_2", "span_6", "place", "choice"},
      {"filled", "filled_10", "filled_price", "bit_32", "bit_64", "yr", "fixed_bytes",
       "many_bytes"});
}

TEST_F(Producers, DdlSweepsItsTables) {
  EXPECT_EQ(swept_by_ddl(Format::canal, "canal"), (Names{"emptied", "altered", "moved"}));
  EXPECT_EQ(swept_by_ddl(Format::debezium, "typed"), (Names{"emptied", "altered", "moved"}));
  // By default Debezium drops a TRUNCATE, and Maxwell always does.
  EXPECT_EQ(swept_by_ddl(Format::debezium, "usual-bare"), (Names{"altered", "moved"}));
  EXPECT_EQ(swept_by_ddl(Format::maxwell, "maxwell"), (Names{"altered", "moved"}));
}

TEST_F(Producers, SweepsWithoutADatabaseMatchTheKeysOfEveryType) {
  const rules::RuleSet rules({.rules = rule_for_each_column()});
  messages::teach_patterns(rules, {});
  for (const std::string& key : recording->decoded) {
    EXPECT_TRUE(std::ranges::any_of(rules.patterns(), [&](const rules::Pattern& pattern) {
      return pattern.matches(key);
    })) << printable(key);
  }
}

}  // namespace
}  // namespace lockstep::test
