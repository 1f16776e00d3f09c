#include <gmock/gmock.h>

#include <random>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "sources/messages/formats/patterns.h"
#include "sources/messages/formats/reader.h"
#include "sources/messages/formats/spelling.h"
#include "sources/messages/formats/splitter.h"

namespace lockstep::messages {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

const rules::RuleSpec users{.table = "shop.u", .keys = {"u:${id}", "org:${org}"}};

/// The keys with a blank between, and then " !cause: reason" for each sweep.
std::string read(Format format, std::string_view message, const rules::RuleSpec& rule = users,
                 const Options& options = {}) {
  log::set_level(log::Level::error);
  const rules::RuleSet rules({.rules = {rule}, .protect = {"u:666"}});
  rules::KeyBatch keys;
  const Outcome outcome = Reader(format, rules, options).read(message, keys);
  std::vector<std::string> words;
  words.reserve(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) words.push_back(printable(keys[i].name));
  for (const change::SweepRequest& sweep : outcome.sweeps) {
    words.push_back(fmt::format("!{}: {}", name_of(sweep.cause), sweep.reason));
  }
  return join(words, " ");
}

auto sweeps_for(const std::string& setting, const std::string& keys = "") {
  return AllOf(StartsWith(keys + "!missing_columns"), HasSubstr(setting));
}

std::string canal(std::string_view type, std::string_view rest) {
  return fmt::format(R"({{"database":"shop","table":"u","isDdl":false,"type":"{}",)"
                     R"("mysqlType":{{"id":"int","org":"int","v":"int"}},{}}})",
                     type, rest);
}

std::string debezium(std::string_view op, std::string_view before, std::string_view after) {
  return fmt::format(R"({{"before":{},"after":{},"source":{{"db":"shop","table":"u"}},"op":"{}"}})",
                     before, after, op);
}

std::string maxwell(std::string_view type, std::string_view rest) {
  return fmt::format(R"({{"database":"shop","table":"u","type":"{}",{}}})", type, rest);
}

rules::RuleSpec rule_of(const std::string& key) { return {.table = "shop.u", .keys = {key}}; }

std::string canal_value(std::string_view type, std::string_view value,
                        const Options& options = {}) {
  return read(Format::canal,
              fmt::format(R"({{"database":"shop","table":"u","isDdl":false,"type":"INSERT",)"
                          R"("mysqlType":{{"c":"{}"}},"data":[{{"c":"{}"}}]}})",
                          type, value),
              rule_of("k:${c}"), options);
}

std::string debezium_value(std::string_view schema, std::string_view value,
                           std::string_view version = "3.2.0.Final") {
  return read(
      Format::debezium,
      fmt::format(R"({{"schema":{{"fields":[{{"field":"after","fields":[{{"field":"c",{}}}]}}]}},)"
                  R"("payload":{{"after":{{"c":{}}},"op":"c",)"
                  R"("source":{{"db":"shop","table":"u","version":"{}"}}}}}})",
                  schema, value, version),
      rule_of("k:${c}"));
}

TEST(Messages, AnUpdateDeletesTheKeysOfBothImages) {
  const std::string keys = "u:1 org:10 org:20";
  EXPECT_EQ(read(Format::canal,
                 canal("UPDATE", R"("data":[{"id":"1","org":"20"}],"old":[{"org":"10"}])")),
            keys);
  EXPECT_EQ(read(Format::debezium, debezium("u", R"({"id":1,"org":10})", R"({"id":1,"org":20})")),
            keys);
  EXPECT_EQ(
      read(Format::maxwell, maxwell("update", R"("data":{"ID":1,"\u004frg":20},"old":{"ORG":10})")),
      keys);
}

TEST(Messages, EachOfCanalsRowsHasItsOwnOldValues) {
  EXPECT_EQ(
      read(Format::canal, canal("UPDATE", R"("data":[{"id":"1","org":"5"},{"id":"2","org":null}],)"
                                          R"("old":[{"org":null},{"org":"7"}])")),
      "u:1 org:5 u:2 org:7");
}

TEST(Messages, AMinimalImageSweepsAndNamesTheSetting) {
  EXPECT_THAT(read(Format::canal, canal("UPDATE", R"("data":[{"org":"20"}],"old":[{}])"),
                   rule_of("org:${org}")),
              sweeps_for("binlog_row_image=FULL", "org:20 "));
  EXPECT_THAT(read(Format::maxwell, maxwell("update", R"("data":{"id":1,"org":20})")),
              sweeps_for("binlog_row_image=FULL", "u:1 org:20 "));
  EXPECT_THAT(read(Format::maxwell, maxwell("delete", R"("data":{"id":1})")),
              sweeps_for("output_nulls=true", "u:1 "));
  EXPECT_THAT(read(Format::debezium, debezium("u", "null", R"({"id":1,"org":20})")),
              sweeps_for("binlog_row_image=FULL", "u:1 org:20 "));
  EXPECT_THAT(read(Format::debezium,
                   debezium("d", R"({"id":1,"org":"__debezium_unavailable_value"})", "null")),
              sweeps_for("binlog_row_image=FULL", "u:1 "));
}

TEST(Messages, APrimaryKeyIsKnownEvenInAMinimalImage) {
  EXPECT_EQ(read(Format::maxwell,
                 maxwell("update", R"("primary_key_columns":["id"],"data":{"id":1,"v":2})"),
                 rule_of("u:${id}")),
            "u:1");
}

TEST(Messages, ARulesColumnsAndTheProtectListHold) {
  const rules::RuleSpec rule{.table = "shop.u", .keys = {"u:${id}"}, .columns = {"org"}};
  const auto update = [&](std::string_view rest) {
    return read(Format::maxwell, maxwell("update", rest), rule);
  };
  EXPECT_EQ(update(R"("data":{"id":1,"org":2,"v":3},"old":{"v":4})"), "");
  EXPECT_EQ(update(R"("data":{"id":1,"org":2,"v":3},"old":{"org":4})"), "u:1");
  EXPECT_EQ(update(R"("data":{"id":1,"v":3},"old":{"v":4})"), "u:1");
  EXPECT_EQ(update(R"("data":{"id":666,"org":2},"old":{"id":2})"), "u:2");
}

TEST(Messages, WhatChangesNoRowAsksForNothing) {
  for (const std::string_view message :
       {"", "null", R"({"schema":null,"payload":null})", R"({"ts_ms":1})",
        R"({"schema":{},"payload":{"ts_ms":1}})", R"({"status":"END","id":"x","event_count":2})",
        R"({"databaseName":"","ddl":"SET character_set_server=utf8mb4"})"}) {
    EXPECT_EQ(read(Format::debezium, message), "") << message;
  }
  EXPECT_EQ(read(Format::canal, canal("QUERY", R"("data":null,"sql":"UPDATE u SET v=1")")), "");
  EXPECT_EQ(read(Format::maxwell, maxwell("bootstrap-start", R"("data":{})")), "");
  EXPECT_EQ(read(Format::maxwell, maxwell("insert", R"("data":{})"), {"shop.other", {"o:${id}"}}),
            "");
}

TEST(Messages, StatementsSweepWhatTheyCanReach) {
  const auto ddl = [](std::string_view schema, std::string_view sql) {
    return read(
        Format::canal,
        fmt::format(R"({{"database":"{}","isDdl":true,"type":"QUERY","sql":"{}"}})", schema, sql));
  };
  EXPECT_EQ(ddl("shop", "TRUNCATE u"), "!ddl: DDL (truncate) on shop.u");
  EXPECT_EQ(ddl("other", "TRUNCATE u"), "");
  EXPECT_EQ(ddl("shop", "CREATE TABLE u (id INT)"), "");
  EXPECT_EQ(ddl("attic", "RENAME TABLE u TO attic.v"), "!ddl: DDL (rename) on u");
  EXPECT_EQ(ddl("", "DROP DATABASE shop"), "!ddl: DDL (drop) on the schema shop");
  EXPECT_THAT(read(Format::canal, canal("UPDATE", R"("data":null,"sql":"UPDATE other SET v=1")")),
              StartsWith("!statement"));
  EXPECT_THAT(read(Format::canal, canal("XACOMMIT", R"("sql":"XA COMMIT 'x'")")),
              StartsWith("!xa"));
}

TEST(Messages, CanalsTimestampsNeedTheirZone) {
  const Options berlin{.time_zone = "Europe/Berlin"};
  EXPECT_THAT(canal_value("timestamp", "2026-07-01 12:00:00"), sweeps_for("user.timezone"));
  EXPECT_EQ(canal_value("timestamp(2)", "2026-07-01 12:00:00.50", berlin),
            "k:2026-07-01 10:00:00.50");
  EXPECT_EQ(canal_value("timestamp", "2026-10-25 01:59:59", berlin), "k:2026-10-24 23:59:59");
  EXPECT_THAT(canal_value("timestamp", "2026-10-25 02:30:00", berlin), sweeps_for("clocks change"));
  EXPECT_EQ(canal_value("timestamp", "2026-10-25 03:00:00", berlin), "k:2026-10-25 02:00:00");
  EXPECT_EQ(canal_value("timestamp", "0000-00-00 00:00:00"), "k:0000-00-00 00:00:00");
}

TEST(Messages, CanalsTypesAreReadAsDdlSpellsThem) {
  EXPECT_EQ(canal_value("FIXED(8, 3) ZEROFILL", "1.5"), "k:00001.500");
  EXPECT_EQ(canal_value("SERIAL", "18446744073709551615"), "k:18446744073709551615");
  EXPECT_EQ(canal_value(R"(ENUM('a', \"it's\" ,'b\\'c'))", "2"), "k:it's");
  EXPECT_EQ(canal_value(R"(ENUM('a', \"it's\" ,'b\\'c'))", "3"), "k:b'c");
  EXPECT_THAT(canal_value("enum('a')", "2"), sweeps_for("types"));
  EXPECT_THAT(canal_value("enum('?')", "1"), sweeps_for("types"));
  EXPECT_EQ(canal_value("enum('?')", "1", {.types = {{0, {"c enum('😀')"}}}}), "k:😀");
  EXPECT_THAT(canal_value("float", "1.5"), sweeps_for("FLOAT"));
  EXPECT_THAT(canal_value("", "1"), sweeps_for("mysqlType"));
  EXPECT_THAT(read(Format::canal,
                   R"j({"database":"shop","table":"u","type":"INSERT","mysqlType":{"c":"json"},)j"
                   R"j("data":[{"c":"JSON_REPLACE(@1, '$.a', 2)"}]})j",
                   rule_of("k:${c|json('$.a')}")),
              sweeps_for("binlog_row_value_options"));
}

TEST(Messages, DebeziumsDoubtsNameTheirSettings) {
  const std::string millis = R"("type":"int64","name":"io.debezium.time.Timestamp")";
  const std::string zoned = R"("type":"string","name":"io.debezium.time.ZonedTimestamp")";
  EXPECT_THAT(debezium_value(millis, "1500"), sweeps_for("column.propagate.source.type"));
  EXPECT_EQ(debezium_value(millis, "-1"), "k:1969-12-31 23:59:59.999");
  EXPECT_THAT(debezium_value(millis, "9223372036854775807"), sweeps_for("form of its type"));
  EXPECT_EQ(debezium_value(zoned, R"("2026-02-28T18:00:00.50Z")"), "k:2026-02-28 18:00:00.50");
  EXPECT_THAT(debezium_value(zoned, R"("2026-02-28T18:00:00.5Z")", "1.9.7.Final"),
              sweeps_for("column.propagate"));
  EXPECT_THAT(debezium_value(R"("type":"int64")", "-616"),
              sweeps_for("bigint.unsigned.handling.mode"));
  EXPECT_THAT(debezium_value(R"("type":"double")", "1.5"), sweeps_for("decimal.handling.mode"));
  EXPECT_THAT(debezium_value(R"("type":"string","parameters":{"masked":"true"})", R"("***")"),
              sweeps_for("column.mask"));
  EXPECT_EQ(
      debezium_value(R"("name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"3"})",
                     "1.5"),
      "k:1.500");
  EXPECT_THAT(read(Format::debezium, debezium("c", "null", R"({"id":"BOI=","org":1})")),
              sweeps_for("schemas.enable=true", "org:1 "));
}

TEST(Messages, DebeziumsStartOf1970MayBeAZeroDate) {
  const std::string days = R"("type":"int32","name":"io.debezium.time.Date")";
  EXPECT_THAT(debezium_value(days, "0"), sweeps_for("zero date"));
  EXPECT_EQ(debezium_value(days, "1"), "k:1970-01-02");
  EXPECT_EQ(debezium_value(days + R"(,"optional":true)", "0"), "k:1970-01-01");
  EXPECT_EQ(debezium_value(R"("type":"int32")", "0"), "k:0");
  EXPECT_THAT(read(Format::debezium, debezium("c", "null", R"({"c":0})"), rule_of("k:${c}"),
                   {.types = {{0, {"c datetime"}}}}),
              sweeps_for("zero date"));
  EXPECT_THAT(read(Format::debezium, debezium("c", "null", R"({"c":"1970-01-01T00:00:00Z"})"),
                   rule_of("k:${c}")),
              sweeps_for("zero date"));
}

TEST(Messages, WhatMaxwellMayHaveRewrittenSweepsUnlessItsTypeIsStated) {
  const auto inserted = [](std::string_view value, const Options& options) {
    return read(Format::maxwell, maxwell("insert", fmt::format(R"("data":{{"c":{}}})", value)),
                rule_of("k:${c}"), options);
  };
  for (const std::string text :
       {"18:13:23", "08:00:02.25", "POINT (1 2)", "MULTIPOLYGON EMPTY", "it''s"}) {
    EXPECT_THAT(inserted('"' + text + '"', {}), sweeps_for("rule's types"));
    EXPECT_EQ(inserted('"' + text + '"', {.types = {{0, {"c varchar(20)"}}}}), "k:" + text);
  }
  EXPECT_THAT(inserted(R"(["a","it''s"])", {}), sweeps_for("rule's types"));
  for (const std::string text : {"2026-03-01 18:13:23", "18:13", "POINT", "it's", ""}) {
    EXPECT_EQ(inserted('"' + text + '"', {}), "k:" + text);
  }
}

TEST(Messages, AMalformedMessageNamesItsFault) {
  const std::vector<std::tuple<Format, std::string, std::string>> cases{
      {Format::canal, "{\"data\":[", "it ends where a value should come"},
      {Format::canal, "{} x", "at byte 4"},
      {Format::canal, "[]", "not a JSON object"},
      {Format::canal, "{\"a\":\"\xE9\"}", "not UTF-8"},
      {Format::canal, maxwell("insert", R"("data":{})"), "no flat message"},
      {Format::canal, canal("INSERT", R"("data":[1])"), "no object"},
      {Format::canal, canal("INSERT", R"("data":null)"), "neither rows"},
      {Format::canal, canal("UPSERT", R"("data":[])"), "UPSERT"},
      {Format::debezium, R"({"id":1,"ts_ms":2})", "ExtractNewRecordState"},
      {Format::debezium, debezium("d", "null", "null"), R"("before" is no object)"},
      {Format::maxwell, R"({"type":"insert","data":{}})", R"(no text "database")"},
      {Format::maxwell, maxwell("insert", R"("encrypted":{})"), "encrypt"},
      {Format::maxwell, maxwell("insert", R"("data":{"id":"\ud800"})"), "surrogate"},
      {Format::maxwell, std::string(max_message_depth + 1, '['), "deeper than 128"},
      {Format::maxwell, std::string(max_message_bytes + 1, ' '), "larger than 8 MiB"},
  };
  for (const auto& one : cases) {
    EXPECT_THAT([&] { read(std::get<0>(one), std::get<1>(one)); },
                ThrowsMessage<Error>(HasSubstr(std::get<2>(one))));
  }
}

TEST(Messages, KeysPastTheirLimitAreLeftToASweep) {
  std::string rows;
  for (int id = 0; id < 60; ++id) rows += fmt::format(R"({{"id":"{}"}},)", id);
  rows.pop_back();
  const rules::RuleSet rules({.rules = {rule_of(std::string(900, 'k') + ":${id}:${1..1000}")}});
  rules::KeyBatch keys;
  const Outcome outcome =
      Reader(Format::canal, rules, {}).read(canal("INSERT", "\"data\":[" + rows + "]"), keys);
  EXPECT_LT(keys.size(), 40'000);
  ASSERT_EQ(outcome.sweeps.size(), 1);
  EXPECT_THAT(outcome.sweeps[0].reason, HasSubstr("32 MiB"));
}

TEST(Patterns, StatedTypesNarrowASweep) {
  const rules::RuleSet rules({.rules = {rule_of("a:${id}"), rule_of("b:${id}")}});
  teach_patterns(rules, {.types = {{1, {"`ID` int unsigned"}}}});
  EXPECT_TRUE(rules.patterns()[0].matches("a:word"));
  EXPECT_FALSE(rules.patterns()[0].matches("a:1:session"));
  EXPECT_TRUE(rules.patterns()[1].matches("b:1"));
  EXPECT_FALSE(rules.patterns()[1].matches("b:word"));
  EXPECT_THAT([&] { teach_patterns(rules, {.types = {{0, {"id float"}}}}); },
              ThrowsMessage<Error>(HasSubstr("approximate")));
  EXPECT_THAT([&] { teach_patterns(rules, {.types = {{0, {"id"}}}}); },
              ThrowsMessage<Error>(HasSubstr("its type")));
}

TEST(Patterns, ATablesNameMatchesOnlyItsGlobOrWhatWasMet) {
  const rules::RuleSet rules(
      {.rules = {{"shop.order_*", {"${@table}:${id}"}}, {"shop.*", {"${@table}:${id}"}}}});
  teach_patterns(rules, {});
  EXPECT_TRUE(rules.patterns()[0].matches("Order_7:1"));
  EXPECT_FALSE(rules.patterns()[0].matches("order_7:x:1"));
  rules::KeyBatch keys;
  Reader(Format::maxwell, rules, {}).read(maxwell("insert", R"("data":{"id":1})"), keys);
  EXPECT_TRUE(rules.patterns()[1].matches("u:1"));
  EXPECT_FALSE(rules.patterns()[1].matches("session:1"));
}

TEST(Spelling, DecimalsAgreeInEveryEncoding) {
  std::mt19937_64 random(7);
  for (int i = 0; i < 2000; ++i) {
    const int64_t number = static_cast<int64_t>(random()) >> (1 + (random() % 63));
    const size_t scale = random() % 25;
    std::string expected = fmt::format("{:0{}}", std::abs(number), scale + 1);
    if (scale > 0) expected.insert(expected.size() - scale, ".");
    if (number < 0) expected.insert(0, "-");
    std::string bytes;
    for (int shift = 56; shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift);
    ASSERT_EQ(unscaled_decimal(bytes, scale), expected);
    ASSERT_EQ(plain_number(fmt::format("{}E-{}", number, scale), std::nullopt), expected);
  }
  EXPECT_EQ(plain_number("1.2E+3", std::nullopt), "1200");
  EXPECT_EQ(plain_number("1.25", 1), std::nullopt);
  EXPECT_EQ(plain_number("1e999999", 0), std::nullopt);
}

std::vector<std::string> split_file(std::string_view text) {
  std::vector<std::string> found;
  Splitter splitter([&](std::string_view message, size_t line) {
    found.push_back(fmt::format("{} {}", line, message));
  });
  for (const char& byte : text) splitter.feed({&byte, 1});
  splitter.finish();
  return found;
}

TEST(Splitter, ReadsFilesAsPeopleSaveThem) {
  EXPECT_THAT(split_file("\xEF\xBB\xBF{\"a\":\"}\\\"\"}\r\n\r\n  {}{}\nnull"),
              ElementsAre(R"(1 {"a":"}\""})", "3 {}", "3 {}", "4 null"));
  EXPECT_THAT(split_file("/* {\n*/ # a\n// b\n[{\n \"a\": [\n{}]\n}, null, {}]\n"),
              ElementsAre("4 {\n \"a\": [\n{}]\n}", "7 null", "7 {}"));
}

TEST(Splitter, AMessageThatIsCutShortHidesNoOther) {
  const std::string whole = R"({"data":[{"a":"b\n"}],"old":{"c":1}})";
  for (size_t size = 1; size < whole.size(); ++size) {
    const auto found = split_file(fmt::format("{0}\n{1}\n{1}", whole.substr(0, size), whole));
    ASSERT_FALSE(found.empty());
    EXPECT_EQ(found.back(), "3 " + whole) << size;
    // Only after a bracket may the next line be a part of it.
    EXPECT_EQ(found.size(), whole[size - 1] == '[' ? 2 : 3) << size;
  }
}

}  // namespace
}  // namespace lockstep::messages
