#include "sources/messages/formats/change_format.h"

#include <gmock/gmock.h>

#include "lockstep/error.h"
#include "rules/rule_set.h"

namespace lockstep::messages {
namespace {

using rules::Key;
using rules::RuleSet;
using rules::SweepCause;
using testing::ElementsAre;
using testing::HasSubstr;

const rules::RuleSpec by_id{.table = "shop.u", .keys = {"u:${id}"}};
const rules::RuleSpec countries{
    .table = "shop.c", .keys = {"countries"}, .field = "${code}", .database = 3};

std::vector<std::string> messages_of(const change::Batch& batch, const RuleSet& rules) {
  std::vector<std::string> messages;
  write_changes(batch, rules, [&](std::string_view message) { messages.emplace_back(message); });
  return messages;
}

change::Batch read_all(const std::vector<std::string>& messages, const RuleSet& rules) {
  change::Batch batch;
  for (const std::string& message : messages) make_change_reader(rules)->read(message, batch);
  return batch;
}

std::string complaint_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

change::Batch example() {
  change::Batch batch{.sweeps = {{SweepCause::ddl, {0}, "TRUNCATE"}},
                      .committed_at = WallClock::time_point(5s),
                      .rows = 2};
  batch.keys.add({.name = "u:1"});
  batch.keys.add({"countries", "fr", 3, 1});
  return batch;
}

TEST(Changes, VersionOneStaysAsItIs) {
  const RuleSet rules({.rules = {by_id, countries}});
  EXPECT_THAT(messages_of(example(), rules),
              ElementsAre("16:lockstep-changes,1:1,7:5000000,1:2,5:table,6:shop.u,2:-1,3:key,3:u:1,"
                          "5:table,6:shop.c,1:3,5:field,9:countries,2:fr,"
                          "5:sweep,6:shop.u,3:ddl,8:TRUNCATE,"));
  EXPECT_THAT(messages_of({.rows = 1}, rules), ElementsAre());
}

TEST(Changes, OnlyAFamilyTakesVersionTwo) {
  const RuleSet rules({.rules = {by_id}, .protect = {"u:*"}});
  change::Batch sent;
  sent.keys.add({.name = "u:1:*", .is_family = true});
  const std::vector<std::string> messages = messages_of(sent, rules);
  EXPECT_THAT(
      messages,
      ElementsAre("16:lockstep-changes,1:2,1:0,1:0,5:table,6:shop.u,2:-1,6:family,5:u:1:*,"));
  const change::Batch got = read_all(messages, rules);
  ASSERT_EQ(got.keys.size(), 1);
  EXPECT_EQ(got.keys[0], sent.keys[0]);
}

TEST(Changes, AWorkerUsesItsOwnRulesDatabaseAndProtectList) {
  change::Batch sent = example();
  sent.keys.add({.name = "u:7"});
  const RuleSet theirs({.rules = {countries, by_id}, .protect = {"u:7"}, .database = 9});
  const change::Batch got =
      read_all(messages_of(sent, RuleSet({.rules = {by_id, countries}})), theirs);
  ASSERT_EQ(got.keys.size(), 2);
  EXPECT_EQ(got.keys[0], (Key{"u:1", std::nullopt, 9, 1}));
  EXPECT_EQ(got.keys[1], (Key{"countries", "fr", 3, 0}));
  EXPECT_THAT(got.sweeps.at(0).rules, ElementsAre(1));
  EXPECT_EQ(got.committed_at, sent.committed_at);
}

TEST(Changes, ATableThatTheWorkerLacksLosesNoKeyAndSweepsAllRules) {
  const RuleSet theirs({.rules = {{.table = "shop.u*", .keys = {"u:${id}"}}, countries}});
  const change::Batch got =
      read_all(messages_of(example(), RuleSet({.rules = {by_id, countries}})), theirs);
  EXPECT_EQ(got.keys[0].name, "u:1");
  EXPECT_THAT(got.sweeps.at(0).rules, ElementsAre(0, 1));
}

TEST(Changes, ALargeBatchIsSpreadOverMessagesThatStandAlone) {
  const RuleSet rules({.rules = {by_id}});
  change::Batch sent{.rows = 40};
  for (int i = 0; i < 40; ++i) sent.keys.add({std::to_string(i) + std::string(65'000, '\0')});
  const std::vector<std::string> messages = messages_of(sent, rules);
  for (const std::string& message : messages) EXPECT_LT(message.size(), 200'000);
  const change::Batch got = read_all(messages, rules);
  ASSERT_EQ(got.keys.size(), 40);
  EXPECT_EQ(got.keys[39], sent.keys[39]);
  EXPECT_EQ(got.rows, 40);
}

TEST(Changes, ABadMessageIsRefusedWithItsCause) {
  const RuleSet rules({.rules = {by_id}});
  const std::string head = "16:lockstep-changes,1:1,1:0,1:0,";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "format name is missing"},
      {"16:lockstep-changes,1:3,", "format version 3"},
      {head + "3:key,3:u:1,", "follows no table"},
      {head + "5:table,1:t,5:70000,", "database is not a number in range"},
      {head + "5:table,1:t,1:0,3:key,9:u:1,", "key is cut short"},
      {head + "5:sweep,1:t,3:why,0:,", "cause is unknown"},
      {head + std::string(max_change_bytes, '1'), "oversized"}};
  for (const auto& one : cases) {
    EXPECT_THAT(complaint_of([&] { read_all({one.first}, rules); }), HasSubstr(one.second));
  }
}

}  // namespace
}  // namespace lockstep::messages
