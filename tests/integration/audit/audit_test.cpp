#include "integration/audit/fixture.h"
#include "lockstep/cache.h"
#include "support/redis_topology.h"

namespace lockstep::test {
namespace {

using testing::ElementsAre;

std::vector<std::string> listed(const Ran& audit, std::string_view kind) {
  const Json report = audit.json();
  std::vector<std::string> keys;
  for (const Json& key : report.at(kind).at("keys").array()) keys.push_back(key.at("key").string());
  return keys;
}

using Audit = OnOneRedis;

TEST_F(Audit, ListsStaleKeysWithTheirDifferenceAndRepairsThem) {
  store.redis_settings += "\nprotect = ['row:5']";
  store.add_rule("u", "row:${id}", "SELECT org, v FROM shop.u WHERE id = ${id}");
  store.warm();
  store.unlogged("UPDATE u SET v = 7 WHERE id = 1; DELETE FROM u WHERE id = 2");
  store.run({"SET", "row:3", {R"({ "v": 0.0, "org": 10 })"}});
  store.run({"DEL", "row:4"});
  store.run({"HSET", "row:4", {"v", 0}});
  for (const char* key : {"row:5", "row:1:session", "u:1"}) store.cache(key);

  const Ran found = store.command({"audit", "--repair", "--dry-run"});
  EXPECT_EQ(found.status, 1);
  EXPECT_EQ(found.out, R"(stale row:1: v: cache 0, database 7
stale row:2: cache {"org":10,"v":0}, database nothing
unreadable row:4: it is not a plain string: check the rule's `format` and `level`
no TTL row:3
no TTL row:4
no TTL u:1
audited 100 keys: 96 consistent, 2 stale, 1 unreadable, 1 not compared (no select), 3 without a TTL
)");

  const Ran repair = store.command({"audit", "--repair", "--json", "--limit", "1"});
  EXPECT_EQ(repair.status, 1);
  EXPECT_EQ(listed(repair, "stale").size(), 1);
  EXPECT_EQ(repair.json().at("repaired").integer(), 2);
  EXPECT_FALSE(store.has("row:1") || store.has("row:2"));
  EXPECT_EQ(redis.cli({"DBSIZE"}), "100");
  store.run({"DEL", "row:4"});
  EXPECT_EQ(store.command({"audit"}).status, 0);
}

TEST_F(Audit, ComparesFencedEntriesAsTheirReadersSeeThem) {
  store.add_v_rule("level = 'fenced'");
  const lab::TempFolder folder;
  Cache cache({.redis = redis.url(), .timeout = 30s, .queue = open_sqlite_queue(folder.file("q"))});
  const auto not_found = [] { return std::optional<std::string>(); };
  const auto wrong = [] { return std::optional<std::string>("wrong"); };
  cache.get("v:1", not_found, {.absent_ttl = 1h});
  cache.get("v:500", not_found, {.absent_ttl = 1h});
  cache.get("v:2", wrong, {.tags = {"kept"}});
  cache.get("v:3", wrong, {.tags = {"gone"}});
  cache.invalidate({"gone"});
  store.cache("v:4");

  const Ran found = store.command({"audit", "--json"});
  EXPECT_THAT(listed(found, "stale"), ElementsAre("v:1", "v:2"));
  EXPECT_THAT(listed(found, "unreadable"), ElementsAre("v:4"));
  EXPECT_EQ(found.json().at("consistent").integer(), 1);
}

TEST_F(Audit, TakesASampleAlsoOfAFewKeysAmongMany) {
  store.add_v_rule();
  store.warm();
  const auto sampled = [&](const std::string& size) {
    return store.command({"audit", "--json", "--sample", size}).json().at("consistent").integer();
  };
  EXPECT_EQ(sampled("30"), 30);
  redis.cli({"EVAL", "for i = 1, 50000 do redis.call('SET', 'other:' .. i, 1) end", "0"});
  EXPECT_EQ(sampled("30"), 30);
  EXPECT_EQ(sampled("1000"), 100);
  EXPECT_EQ(store.command({"audit", "--sample", "0"}).status, 2);
}

// Looking twice would not do: the key differs for as long as the audit runs.
TEST_F(Audit, ReportsNoKeyWhoseSecondDeleteIsStillToCome) {
  store.sync_settings = "second_delete = '1h'\nmax_lag = '1h'";
  store.add_v_rule();
  store.warm();
  const auto daemon = store.sync();
  ASSERT_TRUE(eventually([&] { return !checkpoint_in(redis).empty(); }));
  store.update(1);
  store.drain();
  store.run({"SET", "v:1", {"0", "EX", 3600}});
  store.unlogged("UPDATE u SET v = 7 WHERE id = 2");

  const Ran found = store.command({"audit", "--json", "--repair"});
  EXPECT_THAT(listed(found, "stale"), ElementsAre("v:2"));
  EXPECT_EQ(found.json().at("undecided").integer(), 1);
  EXPECT_TRUE(store.has("v:1"));
}

TEST_F(Audit, CallsAKeyOverdueWhenTheDaemonHasStopped) {
  store.sync_settings += "\nmax_lag = '1s'";
  store.add_v_rule();
  store.warm();
  ASSERT_EQ(store.sync()->stop(), 0);
  store.update(1);
  const Ran found = store.command({"audit", "--json"});
  EXPECT_EQ(found.status, 1);
  EXPECT_THAT(listed(found, "overdue"), ElementsAre("v:1"));
  EXPECT_THAT(listed(found, "stale"), ElementsAre());
}

TEST_F(Audit, InsideSyncPublishesTheShareFoundConsistent) {
  store.add_v_rule();
  store.warm();
  const auto daemon = store.sync();
  ASSERT_TRUE(eventually([&] { return store.metric("audit_sample_size") > 0; }));
  EXPECT_EQ(store.metric("audit_consistent_ratio"), 1);

  store.unlogged("UPDATE u SET v = 7 WHERE id <= 50");
  ASSERT_TRUE(
      eventually([&] { return store.metric(R"(audited_keys_total{result="stale"})") > 0; }));
  EXPECT_LT(store.metric("audit_consistent_ratio"), 1);
  EXPECT_THAT(daemon->err(), HasSubstr("is stale: see `lockstep explain`"));
  EXPECT_GT(store.command({"status", "--json"}).json().at("sync").at("audit").at("stale").integer(),
            0);
  EXPECT_THAT(store.command({"status"}).out, HasSubstr("sampled keys consistent"));
}

TEST_F(Audit, InsideSyncLooksAtChangedKeysAboveAll) {
  store.sync_settings = "second_delete = 0\naudits_per_second = 4";
  store.add_v_rule();
  redis.cli({"EVAL", "for i = 1, 200000 do redis.call('SET', 'other:' .. i, 1) end", "0"});
  const auto daemon = store.sync();
  await_checkpoint(redis);
  store.update(1);
  store.drain();
  store.cache("v:1");  // A reader that was too slow.
  daemon->wait_for_log(R"("v:1" is stale)");
}

TEST_F(Audit, ExplainNamesTheRuleTheRowAndTheState) {
  store.add_v_rule();
  store.warm();
  const auto state = [&](const std::string& key) {
    const Ran ran = store.command({"explain", "--json", key});
    return fmt::format("{} {}", ran.status,
                       ran.json().at("rules").array().at(0).at("state").string());
  };
  store.cache("org:10");
  EXPECT_EQ(state("v:1"), "0 fresh");
  EXPECT_EQ(state("v\\x3a1"), "0 fresh");
  EXPECT_EQ(state("v:500"), "0 missing");
  EXPECT_EQ(state("org:10"), "0 unknown");

  store.unlogged("UPDATE u SET v = 7 WHERE id = 2");
  const Ran stale = store.command({"explain", "v:2"});
  EXPECT_EQ(stale.status, 1);
  EXPECT_THAT(stale.out, HasSubstr(store.schema() + ".u (lockstep.toml:"));
  EXPECT_THAT(stale.out, HasSubstr("row       id = 2\n"));
  EXPECT_THAT(stale.out, HasSubstr("stale: cache 0, database 7\n"));
  const Ran stranger = store.command({"explain", "v:1:session"});
  EXPECT_EQ(stranger.status, 1);
  EXPECT_THAT(stranger.out, HasSubstr("no rule's template matches"));
}

/// Flips ten rows between two values, and puts the old value back as a slow reader does. So their
/// keys are wrong most of the time, and often in the same way twice.
void flip_rows(Store& store, const std::stop_token& stop) {
  mysql::Connection writer(mysql::options_from_url(store.mysql_url));
  for (int v = 0; sleep_for(20ms, stop); v = 1 - v) {
    writer.query(fmt::format("UPDATE {}.u SET v = {} WHERE id <= 10", store.schema(), 1 - v));
    for (int id = 1; id <= 10; ++id) store.run({"SET", fmt::format("v:{}", id), {v, "EX", 3600}});
  }
}

TEST(Cluster, WarmRefreshAndAuditHoldBesideLiveWrites) {
  lab::RedisCluster cluster({.replicas = 0});
  Store store(cluster.url());
  store.sync_settings = "second_delete = '500ms'\nmax_lag = '1h'\naudits_per_second = 200";
  store.add_v_rule();
  const std::string select = "SELECT v FROM shop.u WHERE id = ${id}";
  store.add_rule("u", "safe:${id}", select, "action = 'refresh'\nlevel = 'fenced'");
  store.add_rule("u", "hash:{${id}}", select, "action = 'refresh'\nformat = 'hash'");
  const auto daemon = store.sync();
  {
    const std::jthread load([&](const std::stop_token& stop) { flip_rows(store, stop); });
    store.warm();
    const Ran found = store.command({"audit", "--json"});
    EXPECT_EQ(found.status, 0) << found.out << found.err;
    EXPECT_GE(found.json().at("consistent").integer(), 270);
    EXPECT_TRUE(eventually([&] { return store.metric("audit_sample_size") > 100; }));
    EXPECT_EQ(store.metric("audit_consistent_ratio"), 1);
  }
  store.sql("UPDATE u SET v = 5 WHERE id <= 10");
  EXPECT_TRUE(eventually([&] {
    return store.command({"audit"}).out == "audited 290 keys: 290 consistent, 0 stale\n";
  }));

  std::vector<std::string> spoilt;
  for (size_t shard = 0; shard < cluster.shard_count(); ++shard) {
    spoilt.push_back(cluster.key_in(shard, "v:5"));
    store.cache(spoilt.back());
  }
  const Ran sample = store.command({"audit", "--json", "--sample", "1000", "--repair"});
  EXPECT_THAT(listed(sample, "stale"), testing::UnorderedElementsAreArray(spoilt));
  for (const std::string& key : spoilt) EXPECT_FALSE(store.has(key));
  ASSERT_EQ(daemon->stop(), 0);
  EXPECT_THAT(store.command({"rebuild"}).out, HasSubstr("300 consistent, 0 stale\n"));
}

}  // namespace
}  // namespace lockstep::test
