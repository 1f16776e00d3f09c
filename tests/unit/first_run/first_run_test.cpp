#include <gmock/gmock.h>

#include <random>

#include "config/config.h"
#include "first_run/doctor/findings.h"
#include "first_run/keyspace/config_text.h"
#include "first_run/keyspace/table_fit.h"

namespace lockstep::first_run {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;
using namespace std::string_literals;

std::vector<std::string> shapes_of(const std::vector<std::string>& names) {
  std::vector<SampledKey> keys;
  keys.reserve(names.size());
  for (const std::string& name : names) keys.push_back({name});
  std::vector<std::string> shapes;
  for (const KeyFamily& family : find_families(keys, {stem_of("users"), stem_of("orders")})) {
    shapes.push_back(family.shape());
  }
  return shapes;
}

TEST(Families, FindTheValuesInKeys) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"users::42", "users::-7"}, "users::<number>"},
      {{"users::SimpleKey [a, 1]", "users::SimpleKey [b, 2]", "users::SimpleKey [c, 2]"},
       "users::SimpleKey [<text>, <number>]"},
      {{"\xAC\xED\0\x05t\0\x07user:42"s, "\xAC\xED\0\x05t\0\x06user:7"s},
       "user:<number> (serialised by Java)"},
      {{":1:user:42"}, ":1:user:<number>"},
      {{"site:2:user:42", "site:2:user:43"}, "site:2:user:<number>"},
      {{":1:template.cache.side.5d574b86b87d1f19068b92203aabb264"}, ":1:template.cache.side.<md5>"},
      {{"laravel-database-laravel-cache-user:42"}, "laravel-database-laravel-cache-user:<number>"},
      {{"orders:7:page:1", "orders:7:page:2"}, "orders:<number>:page:<number>"},
      {{"{user:42}:profile"}, "{user:<number>}:profile"},
      {{"user_42", "user_7"}, "user_<number>"},
      {{"v2:user42"}, "v2:user<number>"},
      {{"doc_6ccd780c-baba-1026-9564-5b8c656024db"}, "doc_<uuid>"},
      {{"sales:2026-03-01:total"}, "sales:<date>:total"},
      {{"mail:ann@example.com", "mail:b.1@example.org"}, "mail:<text>"},
      {{"sku:AB-1001"}, "sku:<text>"},
      {{"nm:ann", "nm:bob", "nm:eve_2"}, "nm:<text>"},
      {{"session:k3J9x0PqLm27ZzTt81"}, "session:<text>"},
      {{"all-users"}, "all-users"},
      {{""}, ""},
  };
  for (const auto& [names, shape] : cases) EXPECT_THAT(shapes_of(names), ElementsAre(shape));
}

TEST(Families, KeepNamesApart) {
  std::vector<std::string> names{"app:users:1", "app:orders:1", "app:user:1"};
  for (const char* part : {"cart", "prefs", "feed"}) {
    for (int id = 0; id < 9; ++id) names.push_back(fmt::format("u:{}:{}", id, part));
  }
  EXPECT_THAT(shapes_of(names), UnorderedElementsAre("u:<number>:cart", "u:<number>:prefs",
                                                     "u:<number>:feed", "app:users:<number>",
                                                     "app:orders:<number>", "app:user:<number>"));
}

std::string random_bytes(std::mt19937& random, size_t most) {
  const std::string letters = "::__--..0123abAB${}'\"\\ \n\r\0\x7F\xFF\xC3\xA9@[]#"s;
  std::string bytes(random() % most, 0);
  for (char& byte : bytes) byte = letters[random() % letters.size()];
  return bytes;
}

TEST(Families, HoldEveryKeyOnceWhateverItsBytes) {
  std::mt19937 random(1);
  std::vector<SampledKey> keys(3000);
  for (SampledKey& key : keys) key.name = random_bytes(random, 12);
  keys.push_back({std::string(1000, ':')});
  size_t total = 0;
  for (const KeyFamily& family : find_families(keys, {})) {
    total += family.sampled;
    std::string first = family.literals[0];
    for (size_t i = 0; i < family.slots.size(); ++i) {
      first += family.slots[i].values[0] + family.literals[i + 1];
    }
    EXPECT_GT(std::ranges::count(keys, first, &SampledKey::name), 0) << family.shape();
  }
  EXPECT_EQ(total, keys.size());
}

TEST(ConfigText, AKeysBytesStayTextAndComeBackAsTheyWere) {
  std::mt19937 random(2);
  const std::string servers = servers_text({"mysql://me@db"}, {"redis://cache"});
  for (int i = 0; i < 300; ++i) {
    const std::string bytes = "k" + random_bytes(random, 12);
    const rules::RuleSpec rule{.table = "a.b", .keys = {literal_in_template(bytes)}};
    const std::vector<Proposal> proposals{
        {Proposal::Kind::cache, {.literals = {bytes}}, rule, {}, {bytes}},
        {Proposal::Kind::other_data, {.literals = {bytes}}},
        {Proposal::Kind::unknown, {.literals = {bytes}}}};
    const std::string off = servers + protect_text(proposals) + rules_text(proposals);
    EXPECT_EQ(config::parse_config(off, "a.toml").rules->size(), 0);

    rules::KeyBatch keys;
    config::parse_config(servers + rule_text(rule, ""), "a.toml").rules->add_keys(0, {}, keys);
    EXPECT_EQ(keys[0].name, bytes);
  }
}

TEST(ConfigText, HoldsNoPassword) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"mysql://me:p@s:s/?@db:3306/shop", "mysql://me:${P}@db:3306/shop"},
      {"redis://:secret@cache", "redis://:${P}@cache"},
      {"unix://:secret@/run/redis.sock", "unix://:${P}@/run/redis.sock"},
      {"mysql://me:${MINE}@db", "mysql://me:${MINE}@db"},
      {"mysql://me:half${MINE}@db", "mysql://me:${P}@db"},
      {"mysql://me@db:3306", "mysql://me@db:3306"},
      {"redis+sentinel://:a@s/m?sentinel_password=b&sentinel_user=c",
       "redis+sentinel://:${P}@s/m?sentinel_password=${SENTINEL_PASSWORD}&sentinel_user=c"},
  };
  for (const auto& [url, hidden] : cases) EXPECT_EQ(hide_passwords(url, "P").text, hidden);
}

TEST(Findings, ProblemsComeFirstAndFloodsAreCounted) {
  Findings findings;
  findings.add({Severity::note, "a", "fine"});
  for (int i = 0; i < 50; ++i) {
    findings.add({Severity::problem, "b", fmt::format("bad\x1b {}", i / 2), "do\nthis"});
  }
  const std::string text = findings.text(false);
  EXPECT_THAT(text, testing::StartsWith("problem  bad\\x1b 0\n    fix  do\n         this\n"));
  EXPECT_THAT(text, HasSubstr("5 more like these\nnote     fine\n\n25 problems, no warnings\n"));
  EXPECT_EQ(findings.json().at("problems").integer(), 25);
}

}  // namespace
}  // namespace lockstep::first_run
