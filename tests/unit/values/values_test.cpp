#include <gmock/gmock.h>

#include "config/config.h"
#include "lockstep/error.h"
#include "values/backlog.h"
#include "values/select.h"

namespace lockstep::values {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Select, BindsEachPlaceholder) {
  const Select select("SELECT '?;' -- ${no}\r\nFROM t WHERE a=${ a } AND b = ${`odd }`};");
  EXPECT_EQ(select.sql(), "SELECT '?;' -- ${no}\r\nFROM t WHERE a=? AND b = ?");
  EXPECT_THAT(select.parameters(), ElementsAre("a", "odd }"));
}

TEST(Select, AsksForManyKeysInOneStatement) {
  EXPECT_EQ(
      Select("SELECT v FROM t WHERE t.a = ${a} AND live AND b = ${b} ORDER BY v").batch_sql(2),
      "SELECT v , t.a AS lockstep_key_0 , b AS lockstep_key_1 FROM t WHERE  (t.a, b) IN "
      "((?,?),(?,?)) AND live AND  TRUE  ORDER BY v");
}

TEST(Select, AsksKeyByKeyWhereABatchCouldChangeTheAnswer) {
  for (const char* text : {
           "SELECT v FROM t WHERE a = ${a} LIMIT 5",
           "SELECT v FROM t WHERE a = ${a} AND b OR c",
           "SELECT v FROM t WHERE NOT a = ${a}",
           "SELECT v FROM t WHERE a = ${a} + 1",
           "SELECT v FROM t WHERE a >= ${a}",
           "SELECT v FROM t WHERE b BETWEEN 1 AND a = ${a}",
           "SELECT DISTINCT v FROM t WHERE a = ${a}",
           "SELECT v FROM t WHERE a = ${a} AND b GROUP BY v",
           "SELECT RANK() OVER (ORDER BY v) FROM t WHERE a = ${a}",
           "SELECT ${a} FROM t WHERE a = ${a}",
           "SELECT v FROM t WHERE b IN (SELECT b FROM s WHERE a = ${a})",
       }) {
    EXPECT_FALSE(Select(text).may_batch()) << text;
  }
}

config::Config parse(const std::string& rule) {
  return config::parse_config(
      "redis.url = 'redis://cache'\nmysql.url = 'mysql://me@db'\n[[rule]]\ntable = 'shop.u'\n" +
          rule,
      "a.toml");
}

const std::string key = "keys = ['u:${id}']\n";
const std::string by_id = "select = 'SELECT v FROM shop.u WHERE id = ${id}'\n";

TEST(ValueConfig, HasDefaults) {
  const ValueSpec spec = parse(key + by_id).values.specs.at(0);
  EXPECT_EQ(spec.ttl, 1h);
  EXPECT_EQ(spec.format, Format::object);
  EXPECT_EQ(spec.level, Level::plain);
  EXPECT_EQ(spec.action, Action::invalidate);
  EXPECT_FALSE(spec.rewrite_every);
}

TEST(ValueConfig, NamesWhatIsWrong) {
  const auto select = [](const std::string& text) { return key + "select = \"" + text + "\""; };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"keys = ['u:${id}', 'w:${id}']\n" + by_id, "one key"},
      {"keys = ['u:${id}:${1..3}']\n" + by_id, "no range"},
      {"keys = ['u']\nfield = '${id}'\n" + by_id, "a field has no TTL"},
      {"keys = ['u:${id|md5}']\n" + by_id, "cannot be read from the key"},
      {"keys = ['u:${id}${org}']\n" + by_id, "does not show where"},
      {key + "ttl = '1h'", "needs a `select`"},
      {key + "action = 'refresh'", "needs a `select`"},
      {key + by_id + "format = 'hash'\nlevel = 'fenced'", "for a fenced key"},
      {key + by_id + "[[rule]]\ntable = 'shop.w'\n" + key + by_id, "second for this key"},
      {key + by_id + "[publish]\nurl = 'kafka://k'\ntopic = 't'", "deletes the keys itself"},
      {select("SELECT v FROM u"), "has no placeholder"},
      {select("SELECT v FROM u WHERE id = '${id}'"), "takes no quotes"},
      {select("SELECT v FROM u WHERE id = ?"), "not as ?"},
      {select("SELECT v FROM u WHERE id = ${id|hex}"), "with no filter"},
      {select("SELECT v FROM u WHERE id = ${id"), "a closing } is missing"},
      {select("SELECT v FROM u WHERE id = ${id}; DO 1"), "one statement"},
      {select("SELECT v INTO @v FROM u WHERE id = ${id}"), "remove INTO"},
      {select("DELETE FROM u WHERE id = ${id}"), "must be a query"},
      {select("SELECT " + std::string(20000, '1')), "the limit is 16384"},
  };
  for (const auto& wrong : cases) {
    EXPECT_THAT([&] { parse(wrong.first); }, ThrowsMessage<Error>(testing::AllOf(
                                                 HasSubstr("a.toml:"), HasSubstr(wrong.second))));
  }
}

TEST(ValueConfig, NeedsAllOfAKeysRowsOnOnePrimary) {
  const std::string text =
      "redis.url = 'redis://cache'\n"
      "mysql = [{name = 'a', url = 'mysql://me@a'}, {name = 'b', url = 'mysql://me@b'}]\n"
      "[[rule]]\ntable = 'shop.w'\nkeys = ['w:${id}']\n[[rule]]\ntable = 'shop.u'\n" +
      key + by_id;
  EXPECT_THAT([&] { config::parse_config(text, "a.toml"); },
              ThrowsMessage<Error>(HasSubstr("rows on both a and b")));
  EXPECT_EQ(
      config::parse_config(text + "primaries = ['b']", "a.toml").primary("b").values.specs.size(),
      1);
}

TEST(Backlog, HoldsAKeyOnceAndDropsWhatDoesNotFit) {
  Backlog backlog(250);
  EXPECT_EQ(backlog.add({{0, "b"}, {0, "a"}, {0, "b"}, {0, "c"}}), 1);
  EXPECT_THAT(backlog.take(1, 0s, {}), ElementsAre(Backlog::Item{0, "b"}));
  EXPECT_EQ(backlog.add({{0, "b"}}), 0);
  EXPECT_THAT(backlog.take(9, 0s, {}), ElementsAre(Backlog::Item{0, "a"}, Backlog::Item{0, "b"}));
}

}  // namespace
}  // namespace lockstep::values
