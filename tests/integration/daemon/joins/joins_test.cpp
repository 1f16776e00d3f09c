// A join through the program, in each of the ways that it runs.
#include "integration/audit/fixture.h"
#include "support/redis_topology.h"

namespace lockstep::test {
namespace {

constexpr const char* rename_org = "UPDATE org SET name = CONCAT(name, '!') WHERE id = 10";

/// Members 1 to 99 are in the org 10, and member 100 in the org 20.
void add_orgs(const Shop& shop) {
  shop.sql(
      "CREATE TABLE org (id INT PRIMARY KEY, name TEXT); INSERT INTO org VALUES (10, 'a'), (20, "
      "'b');"
      "UPDATE u SET org = 20 WHERE id = 100; CREATE INDEX by_org ON u (org)");
}

void add_member_rule(Shop& shop) {
  add_orgs(shop);
  shop.more += R"([[rule]]
table = "shop.u"
keys = ["member:${id}"]
depends_on = "SELECT name FROM org WHERE id = ${org}"
)";
}

void cache_members(Shop& shop) {
  for (int id = 1; id <= 100; ++id) shop.cache(fmt::format("member:{}", id));
}

void expect_only_the_other_orgs_member(Shop& shop) {
  for (int id = 1; id < 100; ++id) ASSERT_TRUE(shop.loses(fmt::format("member:{}", id))) << id;
  EXPECT_TRUE(shop.has("member:100"));
}

TEST(JoinOnACluster, ReachesEveryShardLiveAndInAReplay) {
  lab::RedisCluster cluster({.replicas = 0});
  Shop shop(cluster.url());
  add_member_rule(shop);
  auto daemon = shop.sync();
  cache_members(shop);
  shop.sql(rename_org);
  expect_only_the_other_orgs_member(shop);
  shop.await_checkpoint();

  daemon->kill();
  cache_members(shop);
  shop.sql(rename_org);
  daemon = shop.sync({});
  expect_only_the_other_orgs_member(shop);
  shop.await_checkpoint();
  EXPECT_TRUE(shop.has("member:100")) << daemon->err();
}

using Join = OnOneRedis;

TEST_F(Join, TheCheckpointWaitsForTheSecondDeleteOfALookedUpKey) {
  store.sync_settings = "second_delete = '1h'";
  add_member_rule(store);
  auto daemon = store.sync();
  cache_members(store);
  store.sql(rename_org);
  expect_only_the_other_orgs_member(store);
  await_save(redis);
  await_save(redis);
  daemon->kill();

  cache_members(store);
  daemon = store.sync({});
  expect_only_the_other_orgs_member(store);
}

TEST_F(Join, TheSecondDeleteRemovesARefill) {
  store.sync_settings = "second_delete = '4s'";
  add_member_rule(store);
  const auto daemon = store.settled_sync(redis);
  store.cache("member:1");
  store.sql(rename_org);
  ASSERT_TRUE(store.loses("member:1"));
  store.cache("member:1");
  EXPECT_TRUE(store.loses("member:1"));
}

TEST_F(Join, TheShadowModePrintsTheKeysAndDeletesNone) {
  add_member_rule(store);
  cache_members(store);
  Program shadow({"sync", "--dry-run"}, store.config());
  shadow.wait_for_log("ready:");
  store.sql(rename_org);
  EXPECT_TRUE(eventually([&] { return std::ranges::count(shadow.out(), '\n') == 99; }));
  ASSERT_EQ(shadow.stop(), 0);
  EXPECT_THAT(shadow.out(), testing::AllOf(HasSubstr("member:99\n"), Not(HasSubstr("member:100"))));
  EXPECT_EQ(redis.cli({"DBSIZE"}), "100");
}

class JoinedSelect : public OnOneRedis {
 protected:
  void add_select(const std::string& settings = "") {
    add_orgs(store);
    store.add_rule("u", "member:${id}",
                   "SELECT o.name FROM shop.u JOIN shop.org o ON o.id = u.org WHERE u.id = ${id}",
                   "format = 'text'\nttl = '1h'\n" + settings);
  }
};

TEST_F(JoinedSelect, IsWarmedAndThenRefreshed) {
  add_select("action = 'refresh'");
  const auto daemon = store.settled_sync(redis);
  store.warm();
  EXPECT_EQ(store.value("member:1"), "a");
  store.sql(rename_org);
  for (const char* key : {"member:1", "member:99"}) EXPECT_TRUE(store.comes_to_hold(key, "a!"));
  EXPECT_EQ(store.value("member:100"), "b");
}

TEST_F(JoinedSelect, IsAuditedAndAChangeInFlightIsNotCalledStale) {
  store.sync_settings = "max_lag = '1h'";
  add_select();
  store.warm();
  ASSERT_EQ(store.settled_sync(redis)->stop(), 0);
  store.sql(rename_org);
  store.unlogged("UPDATE org SET name = 'c' WHERE id = 20");
  const Ran found = store.command({"audit"});
  EXPECT_EQ(found.status, 1) << found.err;
  EXPECT_THAT(found.out, testing::AllOf(HasSubstr("stale member:100"), HasSubstr(" 1 stale")));
}

}  // namespace
}  // namespace lockstep::test
