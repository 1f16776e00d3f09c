#include "rules/family.h"

#include "unit/rules/tables.h"

namespace lockstep::rules {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Family, AValueStaysText) {
  const RuleSet rules(one_rule({.keys = {"list[*]:${tag}:${*}"}}));
  KeyBatch batch;
  ASSERT_TRUE(rules.add_keys(0, {{"tag", R"(a*?\)"}}, batch));
  ASSERT_TRUE(batch[0].is_family);
  const Family family(batch[0].name);
  EXPECT_TRUE(family.holds(R"(list[*]:a*?\:page:1)"));
  EXPECT_TRUE(family.holds(R"(list[*]:a*?\:)"));
  EXPECT_FALSE(family.holds(R"(list[*]:abc?\:page:1)"));
  EXPECT_TRUE(Family(rules.patterns()[0].glob).holds(family));
}

TEST(Family, PiecesComeInOrderAndDoNotOverlap) {
  const Family family("a:*:b:*:a:");
  EXPECT_TRUE(family.holds("a::b::a:"));
  EXPECT_TRUE(family.holds("a:1:b:2:b:3:a:"));
  EXPECT_FALSE(family.holds("a:b::a:"));
  EXPECT_FALSE(family.holds("a:1:b:a:"));
  EXPECT_FALSE(Family("u:1:*").holds(Family("u:*")));
}

TEST(Family, ProtectJudgesItsKeysAndNotItsGlob) {
  const RuleSet rules(
      {.rules = {{.table = "shop.u", .keys = {"u:${id}:${*}"}}}, .protect = {"u:1:?"}});
  EXPECT_THAT(keys_of(rules, {{"id", "1"}}), ElementsAre("u:1:*"));
  EXPECT_THAT(keys_of(rules, {{"id", std::nullopt}}), ElementsAre());
}

TEST(Family, ASweepTakesAnyTail) {
  const RuleSet rules(one_rule({.keys = {"u:${id}:${*}"}}));
  const BoundTable bound(rules, table_of({"id int"}));
  EXPECT_TRUE(rules.patterns()[0].matches("u:1:by:name\n2"));
  EXPECT_FALSE(rules.patterns()[0].matches("u:x:1"));
}

TEST(Family, WhatCouldTakeOtherKeysIsRefused) {
  const std::vector<std::pair<RuleSpec, std::string>> cases{
      {{.keys = {"${*}:page"}}, "a fixed word before it"},
      {{.keys = {"${id}:${*}"}}, "a fixed word before it"},
      {{.keys = {"order:${id}${*}"}}, "put a separator"},
      {{.keys = {"order:${id}0${*}"}}, "put a separator"},
      {{.keys = {"order:${*}${id}"}}, "put a separator"},
      {{.keys = {"page:${1..5}${*}"}}, "put a separator"},
      {{.keys = {"k:${'a:${*}'|md5}"}}, "inside quotes"},
      {{.keys = {"k:${*|lower}"}}, "take no filters"},
      {{.keys = {"k:${*}"}, .field = "f"}, "no `field`"},
      {{.keys = {"k"}, .field = "f:${*}"}, "no `field`"}};
  for (const auto& one : cases) {
    EXPECT_THAT([&] { const RuleSet rules(one_rule(one.first)); },
                ThrowsMessage<Error>(HasSubstr(one.second)));
  }
}

TEST(Family, ALiteralStarIsWarnedOf) {
  const RuleSet rules(one_rule({.keys = {"search:*"}}));
  const BoundTable bound(rules, table_of({"id int"}));
  ASSERT_EQ(bound.problems().size(), 1);
  EXPECT_THAT(bound.problems()[0].message, HasSubstr("write ${*}"));
}

}  // namespace
}  // namespace lockstep::rules
