// GTID sets, JSON paths and the matching of columns. The texts of columns are compared with real
// servers, in tests/integration/sources/mysql/binlog.

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "base/errors.h"
#include "row/column_text.h"
#include "row/json.h"
#include "sources/mysql/binlog/gtid.h"
#include "sources/mysql/binlog/schema.h"

namespace lockstep::binlog {
namespace {

using row::append_json;
using row::Cell;
using row::Column;
using row::ColumnType;
using row::describe_column;
using row::Flavor;
using row::JsonPath;
using row::JsonResult;
using row::max_json_depth;

using namespace std::string_literals;
using testing::HasSubstr;

const std::string uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
const std::string later_uuid = "ff11fa47-71ca-11e1-9e33-c80aa9429562";

bool contains(const std::string& set, const std::string& subset) {
  return GtidSet::parse(set).contains(GtidSet::parse(subset));
}

TEST(GtidSets, TextIsSortedAndMerged) {
  EXPECT_EQ(GtidSet::parse(later_uuid + ":3,\n3E11FA47-71CA-11E1-9E33-C80AA9429562:B:2:a:7:1-6, " +
                           uuid + ":9:1-3:2-5")
                .text(),
            uuid + ":1-5:9:a:1-7:b:2," + later_uuid + ":3");
  EXPECT_EQ(GtidSet::parse("2-1-5, 0-7-9,0-1-3").text(), "0-7-9,2-1-5");
  EXPECT_TRUE(GtidSet::parse(" ").empty());
}

TEST(GtidSets, WrongTextIsRefused) {
  for (const std::string& text :
       {uuid, uuid + ":", uuid + ":0", uuid + ":5-4", uuid + ":1-", uuid + ":tag", uuid + ":9a:1",
        uuid + ":9223372036854775808", uuid + ":" + std::string(33, 'a') + ":1", "3e11:1"s, "0-1"s,
        "0-1-x"s, "4294967296-1-1"s, "0-1-2-3"s}) {
    EXPECT_THROW(GtidSet::parse(text), Error) << text;
  }
}

TEST(GtidSets, ATagCountsApart) {
  EXPECT_TRUE(contains(uuid + ":1-5:a:1-2", uuid + ":A:2"));
  EXPECT_FALSE(contains(uuid + ":1-5:a:1-2", uuid + ":a:3"));
  EXPECT_FALSE(contains(uuid + ":a:1-2", uuid + ":1"));
}

TEST(GtidSets, AMariadbPositionHoldsEarlierNumbersButNotAnotherServersLast) {
  EXPECT_TRUE(contains("0-1-5,1-1-2", "0-2-4"));
  EXPECT_TRUE(contains("0-1-5", "0-1-5"));
  EXPECT_FALSE(contains("0-1-5", "0-2-5"));
  EXPECT_FALSE(contains("0-1-5", "0-1-6"));
  EXPECT_FALSE(contains("0-1-5", "1-1-1"));
}

TEST(GtidSets, AMariadbPositionFollowsANumberThatGoesBack) {
  GtidSet set = GtidSet::parse("0-1-5");
  set.add(Gtid{.origin = {.flavor = Flavor::mariadb}, .server_id = 2, .number = 3});
  EXPECT_EQ(set.text(), "0-2-3");
  set.add(GtidSet::parse("0-1-2,1-1-1"));
  EXPECT_EQ(set.text(), "0-2-3,1-1-1");
}

TEST(GtidSets, TheBinaryFormIsTaggedOnlyIfItMustBe) {
  const GtidSet plain = GtidSet::parse(uuid + ":1-5:9," + later_uuid + ":3");
  const GtidSet tagged = GtidSet::parse(uuid + ":1-5:tag:9");
  EXPECT_EQ(plain.encode().substr(0, 8), "\2\0\0\0\0\0\0\0"s);
  EXPECT_EQ(tagged.encode().substr(0, 8), "\1\2\0\0\0\0\0\1"s);
  for (const GtidSet& set : {plain, tagged, GtidSet()}) {
    const std::string bytes = set.encode();
    EXPECT_EQ(GtidSet::decode(bytes), set);
    for (size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_THROW(GtidSet::decode(bytes.substr(0, size)), Error);
    }
  }
}

TEST(GtidSets, AgreeWithASetOfNumbers) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    GtidSet set;
    GtidSet one_by_one;
    std::set<uint64_t> numbers;
    for (int i = 0; i < 12; ++i) {
      const uint64_t first = 1 + (random() % 50);
      const uint64_t last = first + (random() % 6);
      set.add(GtidSet::parse(fmt::format("{}:{}-{}", std::string(32, '0'), first, last)));
      for (uint64_t n = first; n <= last; ++n) numbers.insert(n);
    }
    for (uint64_t n = 1; n < 60; ++n) {
      ASSERT_EQ(set.contains(Gtid{.number = n}), numbers.contains(n)) << set.text();
      if (numbers.contains(n)) one_by_one.add(Gtid{.number = n});
    }
    ASSERT_EQ(set.text(), one_by_one.text());
  }
}

std::string shown(JsonResult result, const std::string& text) {
  return result == JsonResult::found ? text : result == JsonResult::missing ? "missing" : "unknown";
}

std::string extract(std::string_view document, std::string_view path) {
  std::string text;
  return shown(append_json(document, JsonPath::parse(path), text), text);
}

TEST(Json, APathNamesOneValue) {
  EXPECT_EQ(JsonPath::parse(R"($.a."b c"[12])").steps,
            (std::vector<JsonPath::Step>{{"a"}, {"b c"}, {"", 12}}));
  std::string deep = "$";
  for (size_t i = 0; i <= max_json_depth; ++i) deep += ".a";
  for (const std::string& text : {""s, "a"s, "$."s, "$.*"s, "$[*]"s, "$**.a"s, "$[-1]"s, "$[1"s,
                                  "$.\"a"s, "$[last]"s, deep}) {
    EXPECT_THROW(JsonPath::parse(text), Error) << text;
  }
}

TEST(Json, TextGivesScalarsOnly) {
  EXPECT_EQ(extract(R"({"x": {"a": "}"}, "\u0061": "\ud83d\ude00\n"})", "$.a"), "😀\n");
  EXPECT_EQ(extract("[1, [2], 3.50]", "$[2]"), "3.50");
  EXPECT_EQ(extract("[1, [2]]", "$[1]"), "unknown");
  for (const char* document : {"", "{}", "[1]", R"({"a")", R"({"a": "open)", R"({"a": nope})"}) {
    EXPECT_EQ(extract(document, "$.a"), "missing") << document;
  }
  EXPECT_EQ(extract("[" + std::string(100'000, '['), "$[1]"), "missing");
}

/// The value at `path` after `edits` of [10, 20, 30].
std::string after_edits(const std::string& edits, std::string_view path, bool has_before = true) {
  const std::string array = "\2\3\0\x0D\0\5\x0A\0\5\x14\0\5\x1E\0"s;
  const Cell before{has_before ? Cell::State::value : Cell::State::absent, array};
  std::string text;
  return shown(append_json({.type = ColumnType::json}, {Cell::State::partial, edits, &before},
                           JsonPath::parse(path), text),
               text);
}

TEST(Json, AValueIsTracedThroughEdits) {
  const std::string replace_first = "\0\4$[0]\3\5\7\0"s;
  const std::string insert_first = "\1\4$[0]\3\5\7\0"s;
  const std::string remove_first = "\2\4$[0]"s;
  EXPECT_EQ(after_edits(replace_first, "$[0]"), "7");
  EXPECT_EQ(after_edits(replace_first, "$[1]"), "20");
  EXPECT_EQ(after_edits(insert_first, "$[3]"), "30");
  EXPECT_EQ(after_edits(remove_first, "$[0]"), "20");
  EXPECT_EQ(after_edits(remove_first, "$[2]"), "missing");
  EXPECT_EQ(after_edits(insert_first + remove_first + remove_first, "$[1]"), "30");
  EXPECT_EQ(after_edits("\1\4$[9]\3\5\7\0"s, "$[3]"), "unknown");
  EXPECT_EQ(after_edits(replace_first, "$[0]", false), "7");
  EXPECT_EQ(after_edits(replace_first, "$[1]", false), "unknown");
  EXPECT_THROW(after_edits("\3\4$[0]", "$[0]"), Error);
}

class Matching : public testing::Test {
 protected:
  /// The names that the logged columns get, or why they get none.
  static std::string match(std::vector<Column> logged, const std::vector<Column>& current) {
    std::string text;
    const auto table = match_columns({.columns = std::move(logged)}, current, text);
    if (!table) return text;
    for (const Column& column : table->columns) text += "[" + column.name + "]";
    return text;
  }

  const Column id = describe_column("id", "bigint(20) unsigned", "");
  const Column name = describe_column("name", "varchar(9)", "latin1");
  const Column logged_id{.type = ColumnType::bigint, .is_unsigned = true};
  const Column logged_name{.type = ColumnType::varchar, .length = 9};
};

TEST_F(Matching, NamelessColumnsGoByPositionIfTheTypesAgree) {
  EXPECT_EQ(match({logged_id, logged_name}, {id, name}), "[id][name]");
  EXPECT_EQ(match({logged_name, logged_id}, {name}), "[name][]");
  EXPECT_EQ(match({logged_id, logged_name}, {name}), "[][name]");
  EXPECT_THAT(match({logged_name, logged_id}, {id, name}), HasSubstr("first at id"));
  EXPECT_THAT(match({logged_id}, {id, name}), HasSubstr("binlog_row_metadata=FULL"));
  EXPECT_THAT(match({logged_id, logged_id}, {id}), HasSubstr("first or its last"));
}

TEST_F(Matching, AnEventsOwnNamesWin) {
  EXPECT_EQ(match({name, id}, {id, name}), "[name][id]");
  EXPECT_EQ(match({name, id}, {}), "[name][id]");
  EXPECT_THAT(match({id, {.type = ColumnType::unknown}}, {id}), HasSubstr("number 2"));
}

TEST(Columns, ATextThatCannotBeKnownIsNotGuessed) {
  const auto has_text = [](std::string_view type, std::string_view charset, const char* bytes) {
    std::string text;
    return append_text(describe_column("c", type, charset), {Cell::State::value, bytes}, text);
  };
  EXPECT_TRUE(has_text("enum('?')", "latin1", "\1"));
  EXPECT_FALSE(has_text("enum('?')", "utf8mb4", "\1"));
  EXPECT_FALSE(has_text("enum('a')", "latin1", "\2"));
  EXPECT_FALSE(has_text("set('a')", "latin1", "\3"));
  EXPECT_FALSE(has_text("float", "", "abcd"));
  EXPECT_FALSE(has_text("varchar(9)", "klingon", "a"));
  EXPECT_FALSE(has_text("hologram", "", "a"));
  EXPECT_THROW(has_text("decimal(2,0)", "", "\xFF"), Error);
}

}  // namespace
}  // namespace lockstep::binlog
