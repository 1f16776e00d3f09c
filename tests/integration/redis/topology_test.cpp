#include "redis/topology.h"

#include <fmt/core.h>

#include <random>

#include "integration/redis/fixture.h"
#include "redis/client.h"
#include "redis/node_state.h"
#include "support/eventually.h"
#include "support/redis_topology.h"

namespace lockstep::redis {
namespace {

using test::eventually;
using testing::HasSubstr;

bool sees_master(Client& client, uint16_t slot, const lab::RedisServer& server) {
  return eventually([&] {
    const auto layout = client.topology().layout();
    const Shard* owner = layout ? layout->owner(slot) : nullptr;
    return owner != nullptr && owner->master == server.address();
  });
}

using Sentinels = OnEachProduct;

TEST_P(Sentinels, LeadAClientAwayFromALiveMasterAndFromADeadOne) {
  lab::SentinelSet set({.product = GetParam(), .sentinels = 2});
  Client client(patient(set.url() + "/1"));
  client.run({"SET", "k", {"first"}}).check();

  // No command fails, so only the topology's own polling can notice.
  set.fail_over();
  EXPECT_TRUE(sees_master(client, 0, set.master()));
  client.run({"SET", "k", {"second"}}).check();
  EXPECT_EQ(set.master().cli({"-n", "1", "GET", "k"}), "second");
  set.wait_for_replicas();
  EXPECT_THAT([&] { return client.topology().connect(set.replica().address()); },
              is_unavailable("is a replica"));

  set.sentinels().front().kill();
  set.master().kill();
  const std::jthread failover([&] { set.fail_over(); });
  EXPECT_EQ(client.run({"UNLINK", "k"}).integer, 1);
}

ON_REDIS_AND_VALKEY(Sentinels);

TEST(Sentinel, ASilentOneIsPassedOver) {
  lab::SentinelSet set({.sentinels = 2, .replicas = 0});
  set.sentinels().front().process().pause();
  Options options = parse_options(set.url());
  options.timeout = 3s;
  Client client(options);
  EXPECT_TRUE(sees_master(client, 0, set.master()));
}

TEST(Sentinel, HasALoginOfItsOwnAndNamesWhatIsWrong) {
  lab::SentinelSet set({.replicas = 0});
  const std::string host = set.sentinels().front().address().text();
  const auto reading = [](const std::string& url) {
    return [=] { Client(patient(url)).run({"GET", "k"}).check(); };
  };
  EXPECT_THAT(reading("redis://" + host), is_refused("is a sentinel"));
  EXPECT_THAT(reading("redis+sentinel://" + host + "/other"), is_refused("knows no master"));

  set.master().cli({"ACL", "SETUSER", "app", "on", ">data", "~*", "+get"});
  set.sentinels().front().cli({"ACL", "SETUSER", "default", ">watch"});
  const std::string url = "redis+sentinel://app:data@" + host + "/cache";
  EXPECT_THAT(reading(url), is_refused("sentinel_password"));
  EXPECT_NO_THROW(reading(url + "?sentinel_password=watch")());
}

// Its tests leave every master running, though not with the slots that it had.
class Cluster : public OnEachProduct {
 protected:
  static lab::RedisCluster& cluster() {
    static std::map<lab::Product, lab::RedisCluster> clusters;
    const lab::TopologyOptions options{.product = GetParam(), .replicas = 0};
    return clusters.try_emplace(GetParam(), options).first->second;
  }
};

TEST_P(Cluster, AgreesOnTheSlotsOfRandomKeys) {
  const lab::RedisServer& node = cluster().master(0);
  Connection connection(patient(node.url()), node.address());
  std::mt19937 random(1);
  for (int i = 0; i < 1000; ++i) {
    std::string key;
    for (size_t left = random() % 8; left > 0; --left) key += "{}a\0\xff"[random() % 5];
    ASSERT_EQ(slot_of(key), connection.call({"CLUSTER", "KEYSLOT", key}).integer) << key;
  }
}

TEST_P(Cluster, IsFoundFromOneSeedAndHasOnlyOneDatabase) {
  const std::string seed = cluster().master(1).url();
  EXPECT_EQ(Topology(patient(seed)).refresh()->shards.size(), 3U);
  EXPECT_THAT(Client(patient(seed + "/1")).run({"GET", "k"}).text, HasSubstr("has only 0"));
}

TEST_P(Cluster, ServesABatchAtEveryStepOfASlotsMove) {
  Client client(patient(cluster().url()));
  const std::string tag = cluster().key_in(0, "moving");
  const uint16_t slot = slot_of(tag);
  const Script read("return redis.call('GET', KEYS[1])");
  std::vector<std::string> keys;
  std::vector<Command> reads;
  for (int i = 0; i < 60; ++i) {
    keys.push_back(i < 6 ? fmt::format("{{{}}}:{}", tag, i) : fmt::format("spread:{}", i));
    client.run({"SET", keys.back(), {keys.back()}}).check();
    reads.push_back(i % 2 == 0 ? Command("GET", keys.back()) : Command(read, keys.back()));
  }
  const auto values = [&] {
    std::vector<std::string> texts;
    for (const Reply& reply : client.run_all(reads)) texts.push_back(reply.text);
    return texts;
  };

  cluster().begin_move(slot, 1);
  EXPECT_EQ(values(), keys);
  for (int i = 0; i < 3; ++i) cluster().move_key(keys[i]);
  cluster().master(1).cli({"SCRIPT", "FLUSH"});
  EXPECT_EQ(values(), keys);
  EXPECT_EQ(client.topology().refresh()->owner(slot)->master, cluster().master(0).address());
  EXPECT_TRUE(parse_own_node(cluster().master(0).cli({"CLUSTER", "NODES"})).migrating[slot]);
  EXPECT_TRUE(parse_own_node(cluster().master(1).cli({"CLUSTER", "NODES"})).importing[slot]);

  const Command split("EXISTS", keys[0], {keys[5]});
  EXPECT_THAT(client.run(split, Clock::now() + 300ms).failure,
              testing::AnyOf(Failure::try_again, Failure::unreachable));
  std::jthread mover([&] { cluster().finish_move(slot); });
  EXPECT_EQ(client.run(split).integer, 2);
  mover.join();
  EXPECT_EQ(values(), keys);
  EXPECT_TRUE(sees_master(client, slot, cluster().master(1)));
}

TEST_P(Cluster, LosesNoWriteWhileASlotMovesToAndFro) {
  Client client(patient(cluster().url()));
  const std::string key = cluster().key_in(0, "busy");
  std::jthread writer([&](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i) {
      ASSERT_EQ(client.run({"SET", key, {i}}).text, "OK");
      ASSERT_EQ(client.run({"GET", key}).text, std::to_string(i));
    }
  });
  for (const size_t shard : {1, 2, 0}) cluster().move_slot(slot_of(key), shard);
}

TEST_P(Cluster, ASilentShardFailsOnlyItsOwnKeys) {
  std::vector<Command> commands;
  for (const size_t shard : {0, 1, 2}) {
    commands.emplace_back("GET", cluster().key_in(shard, "absent"));
  }
  Client client(patient(cluster().url()));
  client.run_all(commands);

  cluster().master(0).process().pause();
  const std::vector<Reply> replies = client.run_all(commands, Clock::now() + 2s);
  cluster().master(0).process().resume();
  EXPECT_EQ(replies[0].failure, Failure::unreachable);
  EXPECT_TRUE(replies[1].is_nil()) << replies[1].text;
  EXPECT_TRUE(replies[2].is_nil()) << replies[2].text;
}

TEST_P(Cluster, IsFollowedThroughFailoversThatTakeItsOnlySeed) {
  lab::RedisCluster replicated({.product = GetParam(), .masters = 2});
  const std::string key = replicated.key_in(0, "k");
  Client client(patient(replicated.master(0).url()));
  client.run({"SET", key, {"first"}}).check();
  replicated.wait_for_replicas(0);

  lab::RedisServer& seed = replicated.master(0);
  seed.kill();
  std::jthread failover([&] { replicated.fail_over(0); });
  EXPECT_EQ(client.run({"GETSET", key, {"second"}}).text, "first");
  failover.join();

  // The demoted master lives on, and redirects.
  seed.start();
  replicated.wait_for_replicas(0);
  replicated.fail_over(0);
  EXPECT_EQ(client.run({"GETSET", key, {"third"}}).text, "second");
  EXPECT_EQ(seed.cli({"GET", key}), "third");
}

ON_REDIS_AND_VALKEY(Cluster);

}  // namespace
}  // namespace lockstep::redis
