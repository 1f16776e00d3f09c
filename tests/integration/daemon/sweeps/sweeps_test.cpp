#include <gmock/gmock.h>

#include "base/text.h"
#include "support/daemon/shop.h"

namespace lockstep::test {
namespace {

using testing::HasSubstr;
using testing::UnorderedElementsAre;

struct Sweeps : testing::Test {
  /// Runs `lockstep sweep ...` and returns its stdout.
  std::string sweep(std::vector<std::string> words, int status = 0) const {
    words.insert(words.begin(), "sweep");
    const Program program(words, shop.config());
    EXPECT_EQ(program.wait(), status) << program.err();
    return program.out();
  }

  void cache_many(int count) const {
    redis.cli({"EVAL", "for i = 1, ARGV[1] do redis.call('SET', 'u:' .. i, 'old') end", "0",
               std::to_string(count)});
  }

  [[nodiscard]] int cached() const {
    return std::stoi(redis.cli({"EVAL", "return #redis.call('KEYS', 'u:*')", "0"}));
  }

  lab::RedisServer redis;
  Shop shop{redis.url()};
};

TEST_F(Sweeps, TheFirstStartSweepsOnlyWhatIsCache) {
  shop.redis_settings = "protect = [\"u:7\"]";
  shop.more =
      "[[rule]]\ntable = \"shop.u\"\nkeys = [\"all\"]\nfield = \"u${id}\"\n"
      "[[rule]]\ntable = \"shop.u\"\nkeys = [\"far:${id}\"]\ndatabase = 3";
  const std::vector<std::string> others{"u:1:session", "u:abc", "u:7",
                                        "session:1",   "xu:1",  "far:1"};
  for (const std::string& key : others) shop.cache(key);
  for (const char* key : {"u:1", "u:-5", "org:99"}) shop.cache(key);
  shop.run({"HSET", "all", {"u1", "a", "version", "b"}});
  redis.cli({"-n", "3", "MSET", "far:1", "old", "u:1", "other"});

  const auto daemon = shop.sync({});
  daemon->wait_for_log("sweep finished, 5 keys deleted");
  for (const std::string& key : others) EXPECT_TRUE(shop.has(key)) << key;
  for (const char* key : {"u:1", "u:-5", "org:99"}) EXPECT_FALSE(shop.has(key)) << key;
  EXPECT_EQ(redis.cli({"HKEYS", "all"}), "version");
  EXPECT_EQ(redis.cli({"-n", "3", "KEYS", "*"}), "u:1");
}

TEST_F(Sweeps, ATruncateSweepsItsTableTwiceAndAlerts) {
  shop.sync_settings = "second_delete = \"4s\"";
  const auto daemon = shop.sync();
  shop.cache("u:1");
  shop.cache("marker");
  shop.sql("TRUNCATE u");
  ASSERT_TRUE(shop.loses("u:1"));
  shop.cache("u:1");
  EXPECT_TRUE(shop.loses("u:1")) << "a slow reader's refill";
  EXPECT_TRUE(shop.has("marker"));
  daemon->wait_for_log("forced_sweep");
}

TEST_F(Sweeps, APolicyWarnsInstead) {
  shop.rule_settings = "on.ddl = \"warn\"";
  const auto daemon = shop.sync();
  shop.cache("u:1");
  shop.sql("TRUNCATE u");
  daemon->wait_for_log("may be stale");
  await_checkpoint(redis);
  EXPECT_TRUE(shop.has("u:1"));
}

TEST_F(Sweeps, ASweepIsPacedLetsChangesPassAndSurvivesACrash) {
  cache_many(2000);
  shop.more = "[sweep]\ndeletes_per_second = 2";
  auto daemon = shop.sync({});
  ASSERT_TRUE(eventually([&] { return cached() < 2000; }));
  shop.cache("org:10");
  shop.update(1);
  EXPECT_TRUE(shop.loses("org:10"));
  await_save(redis);
  EXPECT_GT(cached(), 1500);
  daemon->kill();

  shop.more = "[sweep]\ndeletes_per_second = 100000";
  daemon = shop.sync();
  daemon->wait_for_log("sweep finished");
  EXPECT_EQ(cached(), 0);
}

TEST_F(Sweeps, AnOperatorStartsPausesResumesAndCancels) {
  auto daemon = shop.sync();
  shop.cache("u:1");
  shop.cache("marker");
  EXPECT_THAT(sweep({"pause"}), HasSubstr("paused"));
  EXPECT_THAT(sweep({"start", "--table", shop.schema() + ".u"}), HasSubstr("u:${id}, org:${org}"));
  ASSERT_EQ(daemon->stop(), 0);
  daemon = shop.sync({});
  EXPECT_THAT(sweep({"status", "--json"}), HasSubstr(R"("state":"paused")"));
  await_checkpoint(redis);
  EXPECT_TRUE(shop.has("u:1"));

  sweep({"resume"});
  daemon->wait_for_log("sweep finished");
  EXPECT_FALSE(shop.has("u:1"));
  EXPECT_TRUE(shop.has("marker"));

  sweep({"pause"});
  sweep({"start"});
  EXPECT_THAT(sweep({"cancel"}), HasSubstr("idle"));
  await_checkpoint(redis);
  EXPECT_TRUE(shop.has("marker"));
}

TEST_F(Sweeps, AnOrderWaitsForADaemon) {
  shop.cache("u:1");
  EXPECT_THAT(sweep({"start"}, 1), HasSubstr("no checkpoint"));
  const auto daemon = shop.sync();
  EXPECT_TRUE(shop.loses("u:1"));
}

TEST_F(Sweeps, ADryRunListsTheKeys) {
  for (const char* key : {"u:1", "u:x", "org:3", "marker"}) shop.cache(key);
  const std::string listed = sweep({"start", "--dry-run", "--table", shop.schema() + ".u"});
  EXPECT_THAT(split(trim(listed), '\n'), UnorderedElementsAre("u:1", "org:3"));
  EXPECT_EQ(redis.cli({"DBSIZE"}), "4");
  sweep({"start", "--table", "shop.nothing"}, 78);
}

TEST_F(Sweeps, ALostOrUnreadableCheckpointSweeps) {
  const auto daemon = shop.sync();
  for (const char* text : {"", "{\"version\":1", "{\"version\":2}"}) {
    await_checkpoint(redis);
    daemon->pause();
    shop.cache("u:1");
    redis.cli({"CLIENT", "KILL", "TYPE", "normal"});
    redis.cli({"DEL", "lockstep:checkpoint"});
    if (*text != 0) redis.cli({"SET", "lockstep:checkpoint", text});
    daemon->resume();
    EXPECT_TRUE(shop.loses("u:1")) << text;
  }
}

TEST_F(Sweeps, APurgedBinlogSweeps) {
  lab::DatabaseServer database;
  Shop own(redis.url(), database);
  auto daemon = own.sync();
  ASSERT_EQ(daemon->stop(), 0);
  own.cache("u:1");
  own.update(1);
  ASSERT_TRUE(eventually([&] {
    database.sql("FLUSH BINARY LOGS; PURGE BINARY LOGS BEFORE '2037-01-01'");
    return split(database.sql("SHOW BINARY LOGS"), '\n').size() <= 2 &&
           database.sql("SHOW BINARY LOGS").find("000001") == std::string::npos;
  }));
  daemon = own.sync({});
  EXPECT_TRUE(own.loses("u:1"));
  EXPECT_THAT(daemon->err(), HasSubstr("(purged)"));
  own.drain();
}

}  // namespace
}  // namespace lockstep::test
