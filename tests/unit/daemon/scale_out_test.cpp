#include <gmock/gmock.h>

#include "config/config.h"
#include "daemon/publish/replica_wait.h"
#include "lane/checkpoint.h"
#include "monitor/snapshot.h"

namespace lockstep::daemon {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string complaint_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

lane::Checkpoint checkpoint_at(change::Position position) {
  return {.position = std::move(position), .templates = {"a", "b"}, .slots = 0b111, .replid = "r"};
}

TEST(Shares, PiecesJoinInAnyCompanyAndKeepASweepsProgress) {
  lane::Checkpoint whole = checkpoint_at("x y z");
  whole.sweeps.pass = {.templates = {"a"}, .cursor = "960"};
  const std::vector<lane::Checkpoint> pieces = lane::split_checkpoint(whole, 3);
  whole.position = "z x";
  EXPECT_EQ(lane::join_checkpoints(
                std::vector<std::optional<lane::Checkpoint>>{pieces[2], pieces[0]}, ""),
            whole);
}

TEST(Shares, TogetherTheyClaimOnlyWhatEachDoesAndOweAllSweeps) {
  lane::Checkpoint first = checkpoint_at("x");
  first.sweeps.pass = {.templates = {"a"}, .cursor = "960"};
  lane::Checkpoint second{.position = "y", .templates = {"b"}, .slots = 0b110};
  second.sweeps.owed = {"b"};
  const lane::Checkpoint whole =
      lane::join_checkpoints(std::vector<std::optional<lane::Checkpoint>>{first, second}, "")
          .value();
  EXPECT_THAT(whole.templates, ElementsAre("b"));
  EXPECT_EQ(whole.slots, 0b110);
  EXPECT_THAT(whole.sweeps.owed, ElementsAre("a", "b"));
  EXPECT_FALSE(whole.sweeps.pass);
}

TEST(Shares, OneWithoutACheckpointStartsAtThePresentAndVouchesForNoTemplate) {
  std::vector<std::optional<lane::Checkpoint>> found(2);
  EXPECT_FALSE(lane::join_checkpoints(found, "p q"));
  found[0] = checkpoint_at("x");
  EXPECT_EQ(lane::join_checkpoints(found, "p q").value().position, "x q");
  EXPECT_THAT(lane::join_checkpoints(found, "p q").value().templates, ElementsAre());
}

TEST(ReplicaWait, KeysComeAgainOnceReplicatedAndThePositionWaitsForThem) {
  const auto replicated_at = std::make_shared<std::atomic<TimePoint>>(TimePoint::max());
  change::Batch batch;
  batch.keys.add({.name = "u:1"});
  batch.keys.add({.name = "u:2"});
  batch.replicated_at = replicated_at;
  ReplicaWait wait;
  wait.add({.position = "1"});
  wait.add(batch);
  wait.add({.position = "2"});
  size_t keys = 0;
  const auto count = [&](const change::Batch& again) { keys += again.keys.size(); };
  wait.release(count);
  EXPECT_EQ(keys, 0);
  EXPECT_EQ(wait.position(), "1");
  *replicated_at = Clock::now();
  wait.release(count);
  EXPECT_EQ(keys, 2);
  EXPECT_EQ(wait.position(), "2");
}

TEST(Primaries, TheirStatusNamesEachAndAddsUpByRule) {
  const monitor::RuleSummary a{"shop.a", {"a"}};
  const monitor::RuleSummary b{"shop.b", {"b"}};
  const Status one{Status::State::active, 1s, {{"r", true}}, {.deletes_by_rule = {1, 2}}};
  const Status two{Status::State::active, 5s, {{"r", true}}, {.deletes_by_rule = {10}}};
  const monitor::SyncSnapshot whole = monitor::combine(std::vector<monitor::PrimarySnapshot>{
      {"one", {one, 30s, {a, b}}}, {"two", {two, 30s, {b}}}, {"three", {}, "access denied"}});
  EXPECT_THAT(whole.status.totals.deletes_by_rule, ElementsAre(1, 12));
  EXPECT_EQ(whole.status.lag, 5s);
  EXPECT_EQ(whole.status.shards.at(1).name, "two/r");
  EXPECT_EQ(whole.status.shards.at(2).problem, "access denied");
  EXPECT_FALSE(whole.status.keeps_up(30s));
}

const std::string two_primaries = R"([redis]
url = "redis://cache"
[[mysql]]
name = "eu"
url = "mysql://u@eu"
[[mysql]]
name = "us"
url = "mysql://u@us"
[[rule]]
table = "shop.u"
keys = ["u:${id}"]
[[rule]]
table = "shop.v"
keys = ["v:${id}"]
)";

TEST(Primaries, EachGetsItsOwnRulesAndKeys) {
  const config::Config config = config::parse_config(two_primaries + "primaries = 'us'", "a.toml");
  EXPECT_EQ(config.primary("eu").rules->size(), 1);
  EXPECT_EQ(config.primary("us").rules->size(), 2);
  EXPECT_EQ(config.primary("us").mysql.primary.hosts.at(0).host, "us");
  EXPECT_EQ(config.primary("us").sync.state_prefix(), "lockstep:primary:us:");
  EXPECT_THAT(complaint_of([&] { config.require_rules(); }), HasSubstr("--primary, of eu, us"));
}

TEST(ScaleOutConfig, MistakesNameTheirLineAndCure) {
  const std::string redis = "[redis]\nurl = 'redis://cache'\n";
  const std::string kafka = redis + "[source]\nurl = 'kafka://k'\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {two_primaries + "primaries = ['usa']", R"(:15: rule.primaries: no [[mysql]] has the name)"},
      {two_primaries + "[[mysql]]\nname = 'eu'", ":16: mysql.name: an earlier primary"},
      {two_primaries + "[[mysql]]\nurl = 'mysql://u@h'", "mysql.name: is missing"},
      {redis + "[mysql]\nname = 'eu'", "write [[mysql]]"},
      {kafka + "topics = 't'", "source.group: is missing"},
      {kafka + "topics = ['a b']\ngroup = 'g'", "source.topics: must be 1 to"},
      {kafka + "queue = 'q'", "is for RabbitMQ"},
      {"[publish]\nurl = 'amqp://k'", "must start with kafka://"},
      {"[source]\nurl = 'kafka://k'\ntopics = 't'\ngroup = 'g'", "redis.url: is missing"}};
  for (const auto& one : cases) {
    EXPECT_THAT(complaint_of([&] { config::parse_config(one.first, "a.toml"); }),
                HasSubstr(one.second));
  }
}

}  // namespace
}  // namespace lockstep::daemon
