#include "integration/sources/mysql/stream/shop.h"
#include "support/proxy.h"

namespace lockstep::test {
namespace {

class Failover : public OnEachFlavor {
 protected:
  void SetUp() override {
    REQUIRE_SERVER(GetParam());
    first.emplace(GetParam(), arguments());
    second.emplace(GetParam(), arguments());
    // So that a file and an offset mean different things on the two.
    second->sql("FLUSH LOCAL BINARY LOGS; SET GLOBAL read_only = 1");
    create_shop(*first);
    replicate(*first, *second);
    wait_for_replica(*first, *second);
    proxy.emplace(first->port());
  }

  [[nodiscard]] virtual std::vector<std::string> arguments() const { return {}; }

  [[nodiscard]] stream::BinlogSourceOptions by_list() const {
    return {{.hosts = {second->address(), proxy->address()}, .user = "follower", .password = "pw"}};
  }
  [[nodiscard]] stream::BinlogSourceOptions by_address() const {
    return {follower_at(proxy->address())};
  }

  static void promote(const DatabaseServer& server) {
    server.sql("STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = 0");
  }

  static void switch_over(const DatabaseServer& from, const DatabaseServer& to) {
    from.sql("SET GLOBAL read_only = 1");
    wait_for_replica(from, to);
    promote(to);
  }

  std::optional<DatabaseServer> first;
  std::optional<DatabaseServer> second;
  std::optional<lab::Proxy> proxy;  // In front of `first`.
};

TEST_P(Failover, APlannedSwitchoverInAListSweepsNothing) {
  ShopSource source(by_list());
  source.start();
  first->sql("INSERT INTO shop.w VALUES (1)");
  switch_over(*first, *second);
  second->sql("INSERT INTO shop.w VALUES (2)");
  EXPECT_EQ(source.drain(*second), (Seen{{"w:1", "w:2"}}));
  source.stop();

  // And back, with nobody watching.
  replicate(*second, *first);
  second->sql("INSERT INTO shop.w VALUES (3)");
  switch_over(*second, *first);
  first->sql("INSERT INTO shop.w VALUES (4)");
  EXPECT_EQ(source.replay(), (Seen{{"w:3", "w:4"}}));
}

TEST_P(Failover, APlannedSwitchoverBehindOneAddressSweepsNothing) {
  ShopSource source(by_address());
  source.start();
  first->sql("INSERT INTO shop.w VALUES (1)");
  switch_over(*first, *second);
  proxy->switch_to(second->port());
  second->sql("INSERT INTO shop.w VALUES (2)");
  EXPECT_EQ(source.drain(*second), (Seen{{"w:1", "w:2"}}));
}

TEST_P(Failover, AnAddressThatLeavesAWritableServerSweepsAll) {
  ShopSource source(by_address());
  source.start();
  promote(*second);
  proxy->switch_to(second->port());
  second->sql(touch_u1);
  EXPECT_EQ(source.drain(*second), (Seen{u1_keys.keys, all_swept("failover")}));
}

TEST_P(Failover, ACrashSweepsAllAndResumesByGtid) {
  ShopSource source(by_list());
  first->sql("INSERT INTO shop.w VALUES (1)");
  wait_for_replica(*first, *second);
  first->kill();
  promote(*second);
  second->sql("INSERT INTO shop.w VALUES (2)");
  EXPECT_EQ(source.replay(), (Seen{{"w:1", "w:2"}, all_swept("failover")}));
  second->sql(touch_u1);
  EXPECT_EQ(source.replay(), u1_keys);
}

TEST_P(Failover, APromotedReplicaThatLacksTheLastCommitSweepsAll) {
  ShopSource saw_it(by_address());
  ShopSource missed_it(by_list());
  saw_it.start();
  second->sql("STOP REPLICA");
  first->sql("INSERT INTO shop.w VALUES (1); SET GLOBAL read_only = 1");
  EXPECT_EQ(saw_it.drain(*first), Seen{{"w:1"}});
  promote(*second);
  // On MariaDB these take the lost commit's number, and the next.
  second->sql("INSERT INTO shop.w VALUES (2); INSERT INTO shop.w VALUES (3)");
  EXPECT_EQ(missed_it.replay(), (Seen{{"w:2", "w:3"}, all_swept("failover")}));

  proxy->switch_to(second->port());
  proxy->cut();
  EXPECT_EQ(saw_it.drain(*second).sweeps, all_swept("failover"));
  second->sql(touch_u1);
  EXPECT_EQ(saw_it.drain(*second), u1_keys);
}

ON_BOTH_FLAVORS(Failover);

/// MariaDB's default: a replica does not log what it replicates.
class UnloggedReplication : public Failover {
  [[nodiscard]] std::vector<std::string> arguments() const override {
    return {"--log-slave-updates=OFF"};
  }
};

TEST_P(UnloggedReplication, APlannedSwitchoverSweepsOnlyAStreamThatWasBehind) {
  ShopSource behind(by_list());
  ShopSource source(by_list());
  source.start();
  first->sql("INSERT INTO shop.w VALUES (1)");
  switch_over(*first, *second);
  second->sql("INSERT INTO shop.w VALUES (2)");
  EXPECT_EQ(source.drain(*second), (Seen{{"w:1", "w:2"}}));
  EXPECT_EQ(behind.replay(), Seen{.sweeps = all_swept("failover")});
  EXPECT_THAT(behind.batches().at(0).sweeps.at(0).reason, testing::HasSubstr("log_slave_updates"));

  replicate(*second, *first);
  second->sql("INSERT INTO shop.w VALUES (3)");
  switch_over(*second, *first);
  first->sql("INSERT INTO shop.w VALUES (4)");
  EXPECT_EQ(source.drain(*first), (Seen{{"w:3", "w:4"}}));
}

TEST_P(UnloggedReplication, AStreamThatLagsReadsTheOldPrimaryToItsEnd) {
  ShopSource source(by_list());
  std::atomic<size_t> keys = 0;
  std::atomic<bool> swept = false;
  std::atomic<bool> switched = false;
  const change::Sink slow = [&](const change::Batch& batch) {
    keys += batch.keys.size();
    if (!batch.sweeps.empty()) swept = true;
    if (keys == 0) return;
    switched.wait(false);
    std::this_thread::sleep_for(batch.keys.size() * 1ms);
  };
  const std::jthread follower(
      [&](const std::stop_token& stop) { source.source().follow(source.position(), slow, stop); });
  std::string inserts;
  for (int id = 1; id <= 2500; ++id) inserts += fmt::format("INSERT INTO shop.w VALUES ({});", id);
  first->sql(inserts);
  EXPECT_TRUE(eventually([&] { return keys > 0; }));
  switch_over(*first, *second);
  second->sql("INSERT INTO shop.w VALUES (0)");
  switched = true;
  switched.notify_all();
  EXPECT_TRUE(eventually([&] { return keys > 2500 || swept; }));
  EXPECT_FALSE(swept);
}

INSTANTIATE_TEST_SUITE_P(, UnloggedReplication, testing::Values(Product::mariadb),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::test
