// Templates with ${*}, on real servers.

#include <gmock/gmock.h>

#include "base/text.h"
#include "redis/key_listener.h"
#include "redis/node_state.h"
#include "support/daemon/shop.h"
#include "support/redis_topology.h"

namespace lockstep::test {
namespace {

using testing::HasSubstr;

constexpr const char* pages = R"(
[[rule]]
table = "shop.u"
keys = ["pages:${id}:${*}", "pages:all:${*}:of:${id}"])";

struct Families : testing::Test {
  Families() {
    shop.more = pages;
    shop.sync_settings = "second_delete = 0";
  }

  [[nodiscard]] std::string scans() const {
    const std::string stats = server.cli({"INFO", "commandstats"});
    const size_t at = stats.find("cmdstat_scan:");
    return stats.substr(at, stats.find(',', at) - at);
  }

  void expect_change_to_delete(int id) {
    const std::string key = fmt::format("pages:{}:by:name", id);
    shop.cache(key);
    shop.update(id);
    EXPECT_TRUE(shop.loses(key));
  }

  lab::RedisServer server;
  Shop shop{server.url()};
};

TEST_F(Families, AChangeDeletesItsFamilyAloneWithNoScan) {
  shop.redis_settings = R"(protect = ["pages:*:session"])";
  const std::vector<std::string> others{"pages:12:a", "pages:1", "pages:1:session",
                                        "pages:all:x:of:12"};
  for (const std::string& key : others) shop.cache(key);
  shop.cache("pages:1:before");
  const auto daemon = shop.sync();
  expect_change_to_delete(2);
  const std::string seeded = scans();

  shop.cache("pages:all:x:y:of:1");
  shop.cache("elsewhere");
  server.cli({"RENAME", "elsewhere", "pages:1:renamed"});
  server.cli({"EVAL", "redis.call('HSET', KEYS[1], 'f', 1)", "1", "pages:1:hash"});
  server.cli({"-n", "1", "SET", "pages:1:before", "other database"});
  shop.update(1);
  for (const char* key :
       {"pages:1:before", "pages:all:x:y:of:1", "pages:1:renamed", "pages:1:hash"}) {
    EXPECT_TRUE(shop.loses(key)) << key;
  }
  shop.await_checkpoint();
  for (const std::string& key : others) EXPECT_TRUE(shop.has(key)) << key;
  EXPECT_EQ(server.cli({"-n", "1", "GET", "pages:1:before"}), "other database");
  EXPECT_EQ(scans(), seeded);
}

TEST_F(Families, EachDatabaseHasItsOwn) {
  shop.more += "\n[[rule]]\ntable = \"shop.u\"\nkeys = [\"pages:${id}:${*}\"]\ndatabase = 3";
  server.cli({"-n", "3", "SET", "pages:1:before", "old"});
  const auto daemon = shop.sync();
  expect_change_to_delete(2);
  server.cli({"-n", "3", "SET", "pages:1:by:name", "old"});
  expect_change_to_delete(1);
  EXPECT_TRUE(eventually([&] { return server.cli({"-n", "3", "DBSIZE"}) == "0"; }));
}

TEST_F(Families, KeysWrittenWhileNothingListensAreFound) {
  auto daemon = shop.sync();
  expect_change_to_delete(1);
  server.cli({"CLIENT", "KILL", "TYPE", "pubsub"});
  expect_change_to_delete(2);
  daemon->wait_for_log("have no index for now");
  shop.await_checkpoint();

  daemon->kill();
  shop.cache("pages:3:a");
  shop.cache("pages:4:a");
  shop.update(3);
  daemon = shop.sync({});
  EXPECT_TRUE(shop.loses("pages:3:a"));
  shop.await_checkpoint();
  EXPECT_TRUE(shop.has("pages:4:a"));
}

TEST_F(Families, WithoutTrackingChangesShareScansAndTheLogNamesTheGrants) {
  server.cli({"ACL", "SETUSER", "u", "on", ">p", "~*", "+@all", "-client", "-subscribe", "-ping",
              "-exists"});
  shop.redis_url = "redis://u:p@" + server.address().text();
  auto daemon = shop.sync();
  expect_change_to_delete(1);
  daemon->wait_for_log(redis::KeyListener::grants);

  std::vector<std::string> grant{"ACL", "SETUSER", "u"};
  for (const std::string_view word : split(redis::KeyListener::grants, ' '))
    grant.emplace_back(word);
  ASSERT_EQ(server.cli(grant), "OK");
  daemon->kill();
  daemon = shop.sync();
  expect_change_to_delete(2);
  EXPECT_EQ(daemon->count_in_log("no index"), 0) << daemon->err();
}

TEST_F(Families, KeysThatExpireLeaveTheIndex) {
  shop.sync_settings += "\nmax_indexed_keys = 150";
  const auto daemon = shop.sync();
  expect_change_to_delete(1);
  for (int round = 0; round < 3; ++round) {
    server.cli({"EVAL", "for i = 1, 100 do redis.call('SET', ARGV[1] .. i, 1, 'PX', 1) end", "0",
                fmt::format("pages:9:{}:", round)});
    ASSERT_TRUE(eventually([&] { return server.cli({"KEYS", "pages:*"}).empty(); }));
    shop.await_checkpoint();
  }
  EXPECT_EQ(daemon->count_in_log("no index"), 0) << daemon->err();
}

TEST_F(Families, DoctorShowsWhatAFamilyHolds) {
  for (const char* key : {"pages:1:top:1", "pages:2:top:2", "pages:1:session", "pages:2:session"})
    shop.cache(key);
  Program doctor({"doctor"}, shop.config());
  doctor.wait();
  EXPECT_THAT(doctor.out(), HasSubstr(":session (2 keys)"));
}

TEST(FamiliesInACluster, GoFromEveryShardAlsoWhileASlotMoves) {
  lab::RedisCluster cluster({.replicas = 0});
  Shop shop(cluster.url());
  shop.more = pages;
  shop.sync_settings = "second_delete = 0";
  const auto daemon = shop.sync();
  std::vector<std::string> keys;
  for (size_t shard = 0; shard < cluster.shard_count(); ++shard) {
    shop.cache(keys.emplace_back(cluster.key_in(shard, "pages:1:")));
  }
  shop.cache("pages:2:a");
  shop.await_checkpoint();
  cluster.begin_move(cluster.slot_of(keys[0]), 1);
  cluster.move_key(keys[0]);
  shop.update(1);
  for (const std::string& key : keys) EXPECT_TRUE(shop.loses(key)) << key;
  EXPECT_TRUE(shop.has("pages:2:a"));
}

// While a script keeps Redis busy, the write and the first PING gather for one turn of its loop.
TEST(KeyListener, HearsAWriteThatItsFirstPongOvertakes) {
  lab::RedisServer server;
  const redis::Options options = redis::parse_options(server.url());
  redis::Connection writer(options, server.address());
  const std::string info = writer.call({"INFO", "replication"}).text;
  redis::KeyListener listener({options, server.address()},
                              redis::info_field(info, "master_replid").value());
  redis::Connection tracker(options, server.address());
  tracker.call({"CLIENT", "TRACKING", "on", "BCAST", "REDIRECT", listener.id()});
  for (int round = 0; round < 20; ++round) {
    tracker.append({"EVAL", "for i = 1, 300000 do end", 0});
    tracker.flush();
    writer.append({"SET", "lease", round});
    writer.flush();
    std::vector<std::string> names;
    listener.read(true, names);
    ASSERT_THAT(names, testing::ElementsAre("lease"));
    writer.read();
    tracker.read();
  }
  EXPECT_THROW(redis::KeyListener({options, server.address()}, "another"), Error);
}

}  // namespace
}  // namespace lockstep::test
