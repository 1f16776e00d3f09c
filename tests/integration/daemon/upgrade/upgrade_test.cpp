// version_1/ holds what commit 8817019 stored under the rule below. Its queue owes "product:7".
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/json.h"
#include "support/daemon/shop.h"

namespace lockstep::test {
namespace {

struct Upgrade : testing::Test {
  void SetUp() override {
    database.sql("CREATE DATABASE shop; CREATE TABLE shop.product (id INT PRIMARY KEY)");
    Program daemon({"sync", "--from-now"}, config());
    daemon.wait_for_log("ready:");
    ASSERT_EQ(daemon.stop(), 0);

    // Only the position must be this database's.
    std::string checkpoint = lab::read_file(STORED "/checkpoint.json");
    const std::string theirs = Json::parse(checkpoint).at("position").string();
    checkpoint.replace(checkpoint.find(theirs), theirs.size(),
                       Json::parse(checkpoint_in(redis)).at("position").string());
    redis.cli({"FLUSHALL"});
    redis.cli({"MSET", "lockstep:checkpoint", checkpoint, "product:7", "old", "product:8", "old",
               "product:9", "old"});
  }

  [[nodiscard]] std::string config(const std::string& more = "") const {
    return fmt::format(
        "[mysql]\nurl = '{}'\n[redis]\nurl = '{}'\n"
        "[[rule]]\ntable = 'shop.product'\nkeys = ['product:${{id}}']\n{}",
        database.url(), redis.url(), more);
  }

  [[nodiscard]] bool leaves(const std::string& keys) const {
    return eventually([&] { return redis.cli({"KEYS", "product:*"}) == keys; });
  }

  lab::DatabaseServer database;
  lab::RedisServer redis;
};

TEST_F(Upgrade, ACheckpointAndAQueueAreTakenUpWithNoSweep) {
  const lab::TempFolder folder;
  const std::string queue = folder.write("queue.db", lab::read_file(STORED "/queue.db"));
  database.sql("INSERT INTO shop.product VALUES (8)");
  const Program daemon({"sync"}, config(fmt::format("[retry]\nqueue = '{}'", queue)));
  EXPECT_TRUE(leaves("product:9")) << daemon.err();
  Shop(redis.url(), database).await_checkpoint();
  EXPECT_EQ(redis.cli({"GET", "product:9"}), "old") << daemon.err();
}

TEST_F(Upgrade, ColumnsAreNamedWithNoSweep) {
  database.sql("INSERT INTO shop.product VALUES (7), (8)");
  const Program daemon({"sync"}, config("columns = ['id']"));
  EXPECT_TRUE(leaves("product:9")) << daemon.err();
  Shop(redis.url(), database).await_checkpoint();
  EXPECT_EQ(redis.cli({"GET", "product:9"}), "old") << daemon.err();
}

TEST_F(Upgrade, ASelectIsFollowedFromNowOnWithNoSweep) {
  database.sql(
      "CREATE TABLE shop.price (product_id INT, cents INT); INSERT INTO shop.price VALUES (7, 1)");
  const Program daemon({"sync"},
                       config("select = 'SELECT cents FROM shop.price WHERE product_id = ${id}'"));
  daemon.wait_for_log("ready:");
  database.sql("INSERT INTO shop.price VALUES (8, 1)");
  EXPECT_TRUE(leaves("product:9")) << daemon.err();
  Shop(redis.url(), database).await_checkpoint();
  EXPECT_EQ(redis.cli({"GET", "product:9"}), "old") << daemon.err();
}

TEST_F(Upgrade, ASelectThatCannotBeFollowedStartsWithAWarning) {
  const Program daemon(
      {"sync"}, config("select = 'SELECT MAX(id), @@port FROM shop.product WHERE id < ${id}'"));
  daemon.wait_for_log("its select cannot be followed");
  database.sql("INSERT INTO shop.product VALUES (7), (8)");
  EXPECT_TRUE(leaves("product:9")) << daemon.err();
  Shop(redis.url(), database).await_checkpoint();
  EXPECT_EQ(redis.cli({"GET", "product:9"}), "old") << daemon.err();
}

TEST_F(Upgrade, AnOrderIsObeyedAndLeavesItsList) {
  redis.cli({"RPUSH", "lockstep:sweep-orders",
             R"({"version":1,"action":"start","templates":["40310c6b6d31e293"]})"});
  const Program daemon({"sync"}, config());
  EXPECT_TRUE(leaves("")) << daemon.err();
  EXPECT_EQ(redis.cli({"EXISTS", "lockstep:sweep-orders"}), "0");
}

}  // namespace
}  // namespace lockstep::test
