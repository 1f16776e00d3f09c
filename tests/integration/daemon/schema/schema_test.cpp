// DDL and locks on one table hold up the deletes of no other.

#include <fmt/core.h>

#include "sources/mysql/client/connection.h"
#include "support/daemon/shop.h"

namespace lockstep::test {
namespace {

using lab::Product;

class Schema : public testing::TestWithParam<Product> {
 protected:
  void SetUp() override {
    REQUIRE_SERVER(GetParam());
    shop.emplace(redis.url(), shared_database(GetParam()));
    root.emplace(mysql::options_from_url(shop->mysql_url + "/" + shop->schema()));
  }

  void run(std::initializer_list<std::string_view> statements) {
    for (const std::string_view statement : statements) root->query(statement);
  }

  std::string definitions_read() {
    return root->query("SHOW GLOBAL STATUS LIKE 'Com_show_create_table'").text(0, 1);
  }

  lab::RedisServer redis;
  std::optional<Shop> shop;
  std::optional<mysql::Connection> root;
};

TEST_P(Schema, ARestoredDumpHoldsUpNoOtherTable) {
  const auto daemon = shop->sync();
  daemon->pause();  // So that it comes to the CREATE only once the table is locked.
  run({"DROP TABLE u", "CREATE TABLE u (org INT, id INT PRIMARY KEY)", "LOCK TABLES u WRITE",
       "ALTER TABLE u DISABLE KEYS", "INSERT INTO u VALUES (10, 7)"});
  daemon->resume();
  shop->drain();
  daemon->wait_for_log("u is locked");
  shop->drain();

  run({"ALTER TABLE u ENABLE KEYS", "UNLOCK TABLES"});
  shop->await_checkpoint();
  shop->cache("u:7");
  run({"DELETE FROM u"});
  EXPECT_TRUE(shop->loses("u:7"));
}

TEST_P(Schema, ManyRulesAndAltersReadNoDefinition) {
  for (int i = 0; i < 1000; ++i) {
    shop->more += fmt::format("[[rule]]\ntable = \"shop.u\"\nkeys = [\"r{}:${{id}}\"]\n", i);
  }
  const auto daemon = shop->sync();
  const std::string before = definitions_read();
  for (int i = 0; i < 50; ++i) run({fmt::format("ALTER TABLE u COMMENT '{}'", i)});
  shop->cache("r999:1");
  shop->update(1);
  EXPECT_TRUE(shop->loses("r999:1"));
  EXPECT_EQ(definitions_read(), before);
}

TEST_P(Schema, AStandbyTakesOverPastALockedTableAndSeesEarlierDdl) {
  const auto first = shop->sync();
  const Program second({"sync"}, shop->config());
  second.wait_for_log("standing by");
  run({"ALTER TABLE u MODIFY org INT FIRST"});
  shop->await_checkpoint();
  run({"LOCK TABLES u WRITE", "ALTER TABLE u DISABLE KEYS"});
  first->kill();
  shop->drain();

  shop->cache("u:1");
  run({"UPDATE u SET v = 1 WHERE id = 1", "UNLOCK TABLES"});
  EXPECT_TRUE(shop->loses("u:1"));
}

INSTANTIATE_TEST_SUITE_P(, Schema, testing::Values(Product::mariadb, Product::mysql_8_4),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::test
