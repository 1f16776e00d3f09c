// The simulator's model of a shard must answer as a real Redis does.
#include <gmock/gmock.h>

#include <set>

#include "daemon/lease.h"
#include "daemon/shard_link.h"
#include "sim/cache.h"
#include "support/redis_topology.h"

namespace lockstep::test {
namespace {

using Saved = sim::Cache::Saved;
using lane::Standby;

const sim::Keys& all_keys() { return sim::Keys::get(); }

/// The first shard of a cluster, over one connection.
struct ModelShard {
  void set(const std::string& key) { cache.set(id(key), {sim::Cached::Kind::value}); }
  bool has(const std::string& key) { return cache.find(id(key))->kind == sim::Cached::Kind::value; }
  bool owns(const std::string& key) { return cache.route(id(key)) == 0; }
  bool erase(const std::string& key) { return cache.erase(0, id(key)); }
  bool is_absent(const std::string& key) const { return cache.is_absent(0, id(key)); }
  lane::ScanPage scan(const lane::ScanRequest& request) const { return cache.scan(0, request); }
  redis::NodeState locate() const { return cache.locate(0); }
  Saved save(const std::string& text) { return cache.save(0, own_range, replid, text); }
  std::string checkpoint() { return cache.own_keys(0, own_range)->checkpoint; }
  auto claim(const Standby::Claim& claim) { return cache.claim(claim); }

  void change_replid() { cache.servers[0].replid += 100; }
  void begin_move(const std::string& key) { cache.begin_move(range(key), 1); }
  void move_key(const std::string& key) { cache.move_key(id(key)); }
  void finish_move(const std::string& key) { cache.finish_move(range(key)); }

  static sim::KeyId id(const std::string& key) { return all_keys().id_of(key); }
  static size_t range(const std::string& key) { return all_keys().range_of[id(key)]; }

  sim::Cache cache{3, 3};
  size_t own_range = cache.own_range(0).value_or(0);
  size_t replid = cache.servers[0].replid;
};

struct RealShard {
  RealShard() { link.locate(); }

  void set(const std::string& key) { client.run({"SET", key, {"old"}}).check(); }
  bool has(const std::string& key) { return client.run({"EXISTS", key}).integer == 1; }
  bool owns(const std::string& key) const { return cluster.shard_of(key) == 0; }
  bool erase(const std::string& key) {
    return link.erase(std::array{rules::Key{.name = key}}).refused.empty();
  }
  bool is_absent(const std::string& key) {
    rules::KeyBatch keys;
    keys.add({.name = key});
    return !link.find_absent(keys).empty();
  }
  lane::ScanPage scan(const lane::ScanRequest& request) { return link.scan(request); }
  redis::NodeState locate() { return link.locate(); }
  Saved save(const std::string& text) {
    try {
      const auto saved = link.write_checkpoints(shares, {&text, 1});
      return saved == daemon::ShardLink::Saved::no ? Saved::redirected : Saved::yes;
    } catch (const Error&) {
      return Saved::other_replid;
    }
  }
  std::string checkpoint() { return link.read_checkpoints(shares).front().value_or(""); }
  auto claim(const Standby::Claim& claim) { return daemon::run_claim(client, "lease", claim); }

  void change_replid() { cluster.master(0).cli({"DEBUG", "CHANGE-REPL-ID"}); }
  void begin_move(const std::string& key) { cluster.begin_move(cluster.slot_of(key), 1); }
  void move_key(const std::string& key) { cluster.move_key(key); }
  void finish_move(const std::string& key) { cluster.finish_move(cluster.slot_of(key)); }

  lab::RedisCluster cluster{{.replicas = 0, .arguments = {"--enable-debug-command", "yes"}}};
  redis::Options options = redis::parse_options(cluster.url());
  redis::Client client{options};
  daemon::ShardLink link{{options, cluster.master(0).address()}, "lockstep:", 0};
  std::vector<std::string> shares{""};
};

template <typename Shard>
struct Contract : testing::Test {
  Shard shard;
};
using Shards = testing::Types<ModelShard, RealShard>;
TYPED_TEST_SUITE(Contract, Shards);

TYPED_TEST(Contract, AScanFindsEveryKeyThatStaysAndOnlyItsOwn) {
  auto& shard = this->shard;
  std::set<std::string> expected;
  for (const std::string& key : all_keys().names) {
    shard.set(key);
    if (key.starts_with("a:") && shard.owns(key)) expected.insert(key);
  }
  std::set<std::string> found;
  lane::ScanRequest request{.cursor = "0", .glob = "a:*", .count = 5};
  do {
    const lane::ScanPage page = shard.scan(request);
    for (const std::string& key : page.names) EXPECT_TRUE(shard.erase(key));
    found.insert(page.names.begin(), page.names.end());
    request.cursor = page.cursor;
  } while (request.cursor != "0");
  EXPECT_EQ(found, expected);
}

TYPED_TEST(Contract, AKeyThatHasMovedIsRedirected) {
  auto& shard = this->shard;
  const std::string key = *std::ranges::find_if(
      all_keys().names, [](const std::string& name) { return redis::slot_of(name) < 2000; });
  EXPECT_TRUE(shard.is_absent(key));
  shard.set(key);
  EXPECT_FALSE(shard.is_absent(key));
  shard.begin_move(key);
  EXPECT_TRUE(shard.locate().migrating[redis::slot_of(key)]);
  shard.move_key(key);
  EXPECT_FALSE(shard.erase(key));
  EXPECT_FALSE(shard.is_absent(key));
  shard.finish_move(key);
  EXPECT_FALSE(shard.is_absent(key));
  EXPECT_FALSE(shard.locate().owned[redis::slot_of(key)]);
  EXPECT_FALSE(shard.erase(key));
  EXPECT_TRUE(shard.has(key));
}

TYPED_TEST(Contract, OwnKeysChangeOnlyAsTheirScriptsAllow) {
  auto& shard = this->shard;
  EXPECT_EQ(shard.save("first"), Saved::yes);
  shard.change_replid();
  EXPECT_EQ(shard.save("second"), Saved::other_replid);
  EXPECT_EQ(shard.checkpoint(), "first");

  const auto claim = [&](const std::string& value, const std::string& replaces) {
    const Standby::Answer answer = shard.claim({value.substr(0, 2), value, replaces}).value();
    return (answer.written ? "over " : "kept ") + answer.found;
  };
  EXPECT_EQ(claim("a:1", "b:1"), "kept ");
  EXPECT_EQ(claim("a:1", ""), "over ");
  EXPECT_EQ(claim("a:2", ""), "over a:1");
  EXPECT_EQ(claim("b:1", "a:1"), "kept a:2");
  EXPECT_EQ(claim("released", "a:2"), "over a:2");
  EXPECT_EQ(claim("b:1", "a:2"), "over released");
}

}  // namespace
}  // namespace lockstep::test
