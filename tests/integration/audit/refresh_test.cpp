#include <csignal>

#include "integration/audit/fixture.h"

namespace lockstep::test {
namespace {

const std::string refresh = "action = 'refresh'\n";

/// The ACL of docs/configuration.md, with the additions of docs/audit.md.
std::string documented_account(const lab::RedisServer& redis) {
  redis.cli({"ACL",     "SETUSER", "lockstep", "on",         ">password", "~*",     "+unlink",
             "+hdel",   "+scan",   "+hscan",   "+get",       "+set",      "+eval",  "+evalsha",
             "+info",   "+select", "+lrange",  "+ltrim",     "+rpush",    "+multi", "+discard",
             "+exists", "+pttl",   "+pexpire", "+randomkey", "+getrange", "+time",  "+hgetall",
             "+hget",   "+hlen",   "+hset"});
  return fmt::format("redis://lockstep:password@127.0.0.1:{}", redis.port());
}

class Formats : public testing::TestWithParam<lab::Product> {};

TEST_P(Formats, FollowInsertsUpdatesAndDeletes) {
  REQUIRE_SERVER(GetParam());
  const lab::RedisServer redis;
  Store store(redis.url(), shared_database(GetParam()));
  store.sync_settings = "second_delete = 0";  // Values are read once they have appeared.
  store.redis_url = documented_account(redis);
  store.sql(R"(CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, shelf INT, name VARCHAR(40),
      price DECIMAL(6,2), seen DATETIME(1), flags BIT(9), raw VARBINARY(4), doc JSON, note TEXT,
      KEY (shelf)) CHARSET utf8mb4)");
  const std::string by_id = " FROM shop.t WHERE id = ${id}";
  store.add_rule("t", "row:${id}", "SELECT *" + by_id, refresh + "ttl = '100m'");
  store.add_rule("t", "safe:${id}", "SELECT price" + by_id, refresh + "level = 'fenced'");
  store.add_rule("t", "hash:${id}", "SELECT price, note" + by_id, refresh + "format = 'hash'");
  store.add_rule("t", "name:${name|lower}", "SELECT price FROM shop.t WHERE name = ${name}",
                 refresh + "format = 'text'");
  store.add_rule("t", "shelf:${shelf}",
                 "SELECT price FROM shop.t WHERE shelf = ${shelf} ORDER BY id",
                 refresh + "format = 'array'");
  const auto daemon = store.settled_sync(redis);

  store.sql(R"(INSERT INTO t VALUES (18446744073709551614, 1, 'X'' OR "é" = 1', 2.5,
      '2026-03-01 02:00:00.5', 257, x'00ff', '{"a": [1]}', NULL);
      INSERT INTO t (id, shelf, name, price) VALUES (18446744073709551615, 1, 'b', 3))");
  const std::string id = "18446744073709551614";
  const std::string by_name = R"(name:x' or "é" = 1)";
  EXPECT_TRUE(store.comes_to_hold(
      "row:" + id, R"({"id":18446744073709551614,"shelf":1,"name":"X' OR \"é\" = 1","price":2.50,)"
                   R"("seen":"2026-03-01 02:00:00.5","flags":257,"raw":"00ff","doc":{"a": [1]},)"
                   R"("note":null})"));
  EXPECT_TRUE(store.comes_to_hold("safe:" + id, R"({"price":2.50})"));
  EXPECT_THAT(redis.cli({"GET", "safe:" + id}), testing::StartsWith("ls1 value "));
  EXPECT_TRUE(store.comes_to_hold(by_name, "2.50"));
  EXPECT_TRUE(store.comes_to_hold("shelf:1", R"([{"price":2.50},{"price":3.00}])"));
  EXPECT_TRUE(eventually([&] { return redis.cli({"HGETALL", "hash:" + id}) == "price\n2.50"; }));
  EXPECT_TRUE(eventually([&] { return store.run({"TTL", "row:" + id}).integer > 5000; }));
  EXPECT_LE(store.run({"TTL", "row:" + id}).integer, 6000);

  store.sql("UPDATE t SET shelf = 2, price = 4, note = 'n' WHERE id = " + id);
  EXPECT_TRUE(store.comes_to_hold("shelf:1", R"([{"price":3.00}])"));
  EXPECT_TRUE(store.comes_to_hold("shelf:2", R"([{"price":4.00}])"));
  EXPECT_TRUE(eventually([&] { return redis.cli({"HGET", "hash:" + id, "note"}) == "n"; }));
  const Ran audit = store.command({"audit"});
  EXPECT_EQ(audit.status, 0) << audit.out << audit.err;

  store.sql("DELETE FROM t WHERE id = " + id);
  EXPECT_TRUE(store.comes_to_hold("shelf:2", "[]"));
  for (const std::string& key : {"row:" + id, "safe:" + id, "hash:" + id, by_name}) {
    EXPECT_TRUE(store.loses(key)) << key;
  }
  EXPECT_EQ(redis.cli({"ACL", "LOG"}), "");
}

INSTANTIATE_TEST_SUITE_P(On, Formats, both_databases, testing::PrintToStringParamName());

using RefreshAt = AtEachLevel;

TEST_P(RefreshAt, ASlowSelectDelaysNoDeleteAndAHotKeyWaitsOnce) {
  store.sync_settings = "second_delete = 0";  // It would be counted too.
  Gate gate(store);
  store.sync_settings += "\naudits_per_second = 0";
  store.add_v_rule(refresh + level, gate.condition());
  const auto daemon = store.settled_sync(redis);
  gate.close(1);
  store.update(1);
  ASSERT_TRUE(gate.comes_to_hold_a_select());

  store.cache("v:2");
  std::string updates;
  for (int i = 0; i < 50; ++i) updates += "UPDATE u SET v = v + 1 WHERE id IN (1, 2);";
  store.sql(updates);
  store.drain();
  EXPECT_FALSE(store.has("v:2"));
  EXPECT_EQ(store.metric("refresh_backlog"), 2);

  gate.open(1);
  EXPECT_TRUE(store.comes_to_hold("v:1", "51"));
  EXPECT_TRUE(store.comes_to_hold("v:2", "50"));
  EXPECT_TRUE(eventually([&] { return store.metric("refreshed_keys_total") == 2; }));
}

INSTANTIATE_TEST_SUITE_P(Level, RefreshAt, both_levels, level_name);

using Refresh = OnOneRedis;

TEST_F(Refresh, AFailingSelectLeavesKeysDeleted) {
  store.sync_settings = "second_delete = 0";  // It would be counted too.
  store.sql("CREATE TABLE bonus (n INT); INSERT INTO bonus VALUES (100)");
  store.add_rule("u", "v:${id}", "SELECT v + n FROM shop.u, shop.bonus WHERE id = ${id}",
                 refresh + "format = 'text'");
  const auto daemon = store.settled_sync(redis);
  store.cache("v:1");
  store.sql("RENAME TABLE bonus TO away");
  store.update(1);
  daemon->wait_for_log("keys are deleted but not refreshed");
  EXPECT_FALSE(store.has("v:1"));
  EXPECT_TRUE(eventually([&] { return store.metric("dropped_refreshes_total") == 1; }));

  store.sql("RENAME TABLE away TO bonus");
  store.update(1);
  EXPECT_TRUE(store.comes_to_hold("v:1", "102"));
}

TEST_F(Refresh, TheSecondDeleteIsASecondRefresh) {
  store.sync_settings = "second_delete = '3s'";
  store.add_v_rule(refresh);
  const auto daemon = store.settled_sync(redis);
  const TimePoint began = Clock::now();
  store.update(1);
  EXPECT_TRUE(eventually([&] { return store.metric("refreshed_keys_total") == 2; }));
  EXPECT_GE(Clock::now() - began, 3s);
  EXPECT_EQ(store.value("v:1"), "1");
}

TEST_F(Refresh, FollowsAJoinedTableAndASweepButWritesNoProtectedKey) {
  store.sql("CREATE TABLE tip (user_id INT PRIMARY KEY, n INT)");
  store.redis_settings += "\nprotect = ['v:3']";
  store.add_rule("u", "v:${id}",
                 "SELECT n FROM shop.u JOIN shop.tip ON user_id = id WHERE id = ${id}",
                 refresh + "format = 'text'");
  store.more += "[[rule]]\ntable = \"shop.tip\"\nkeys = ['v:${user_id}']\n";
  const auto daemon = store.sync();
  store.cache("v:3");
  store.sql("INSERT INTO tip VALUES (3, 7), (1, 7)");
  EXPECT_TRUE(store.comes_to_hold("v:1", "7"));
  store.sql("ALTER TABLE tip MODIFY n DECIMAL(3,1)");
  EXPECT_TRUE(store.comes_to_hold("v:1", "7.0"));
  EXPECT_EQ(store.value("v:3"), "old");
}

TEST_F(Refresh, AWrongSelectStopsAStartButNotAReload) {
  const auto daemon = store.sync();
  store.add_rule("u", "v:${id}", "SELECT nope FROM shop.u WHERE id = ${id}");
  daemon->folder().write("lockstep.toml", store.config());
  daemon->signal(SIGHUP);
  daemon->wait_for_log("keeping the old rules");
  store.drain();
  ASSERT_EQ(daemon->stop(), 0);

  const Ran start = store.command({"sync"});
  EXPECT_EQ(start.status, 78);
  EXPECT_THAT(start.err, testing::ContainsRegex("the select of the rule .*nope"));
}

using ScheduleAt = AtEachLevel;

TEST_P(ScheduleAt, CleansAndWritesBackOnceInAPeriod) {
  store.add_v_rule(level + "rewrite_every = '1h'");
  store.warm();
  store.unlogged("UPDATE u SET v = 5 WHERE id = 1; DELETE FROM u WHERE id = 2");
  store.run({"DEL", "v:3"});
  store.cache("v:1:session");
  auto daemon = store.sync();
  daemon->wait_for_log("rewrote 99 keys");
  EXPECT_EQ(store.value("v:1"), "5");
  EXPECT_FALSE(store.has("v:2"));
  EXPECT_EQ(store.value("v:3"), "0");
  EXPECT_TRUE(store.has("v:1:session"));

  const std::string period = redis.cli({"KEYS", "lockstep:rewritten:*"});
  EXPECT_GT(store.run({"TTL", period}).integer, 3000);
  store.unlogged("UPDATE u SET v = 6 WHERE id = 1");
  await_checkpoint(redis);
  EXPECT_EQ(store.value("v:1"), "5");
  store.run({"PEXPIRE", period, {1}});
  EXPECT_TRUE(store.comes_to_hold("v:1", "6"));
}

INSTANTIATE_TEST_SUITE_P(Level, ScheduleAt, both_levels, level_name);

}  // namespace
}  // namespace lockstep::test
