#pragma once

#include <gmock/gmock.h>

#include "base/errors.h"
#include "sources/mysql/client/connection.h"
#include "support/eventually.h"
#include "support/source/source_fixture.h"

// The tables and rules that these tests share.
namespace lockstep::test {

using lab::DatabaseServer;
using lab::Product;

inline void create_shop(const DatabaseServer& server) {
  server.sql(
      "DROP DATABASE IF EXISTS shop; CREATE DATABASE shop; USE shop;"
      "CREATE TABLE u (id INT PRIMARY KEY, org INT, v INT);"
      "INSERT INTO u VALUES (1, 10, 0), (2, 10, 0);"
      "CREATE TABLE w (id INT PRIMARY KEY);"
      "CREATE USER IF NOT EXISTS follower@localhost IDENTIFIED BY 'pw';"
      "GRANT SELECT ON shop.* TO follower@localhost;"
      "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO follower@localhost");
}

/// The account that create_shop() makes, which has only the grants that the docs ask for.
inline mysql::Options follower_at(const Address& address) {
  return {.hosts = {address}, .user = "follower", .password = "pw"};
}

inline std::vector<rules::RuleSpec> shop_rules() {
  return {{.table = "shop.u", .keys = {"u:${id}", "org:${org}"}},
          {.table = "shop.w", .keys = {"w:${id}"}}};
}

/// A source of the shop's rules, with the least grants.
class ShopSource : public SourceFixture {
 public:
  explicit ShopSource(stream::BinlogSourceOptions options)
      : SourceFixture(std::move(options), shop_rules()) {}
  explicit ShopSource(const Address& address)
      : ShopSource(stream::BinlogSourceOptions{follower_at(address)}) {}
  explicit ShopSource(const DatabaseServer& server) : ShopSource(server.address()) {}
};

/// Inserts `hundreds` times 100 rows into w, in one transaction. At most 10,000 hundreds.
inline std::string insert_many(int hundreds) {
  return fmt::format(
      "INSERT INTO shop.w WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n"
      " WHERE i < 99) SELECT h.i * 100 + n.i FROM n,"
      " (SELECT a.i * 100 + b.i i FROM n a, n b) h WHERE h.i < {}",
      hundreds);
}

/// A change, and what it must delete.
inline constexpr std::string_view touch_u1 = "UPDATE shop.u SET v = v + 1 WHERE id = 1";
inline const Seen u1_keys{.keys = {"u:1", "org:10"}};

inline std::set<std::string> all_swept(std::string_view cause) {
  return {fmt::format("{} shop.u", cause), fmt::format("{} shop.w", cause)};
}

/// Returns once the source has had two turns to deliver whatever it was going to.
inline void let_it_run(const SourceFixture& source) {
  const size_t ticks = source.ticks();
  ASSERT_TRUE(eventually([&] { return source.ticks() >= ticks + 2; }));
}

/// The transactions that sessions other than root's have open.
inline int open_snapshots(const DatabaseServer& server) {
  mysql::Connection root(root_at(server.address()));
  root.query("DO SLEEP(0.11)");  // InnoDB renews this list only when it has been left alone.
  return std::stoi(root.query("SELECT COUNT(*) FROM information_schema.innodb_trx JOIN"
                              " information_schema.processlist ON id = trx_mysql_thread_id"
                              " WHERE user <> 'root'")
                       .text());
}

class OnEachFlavor : public testing::TestWithParam<Product> {
 protected:
  void SetUp() override { REQUIRE_SERVER(GetParam()); }
  [[nodiscard]] static bool mariadb() { return GetParam() == Product::mariadb; }
};

#define ON_BOTH_FLAVORS(suite)                                                             \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(Product::mariadb, Product::mysql_8_4), \
                           testing::PrintToStringParamName())

}  // namespace lockstep::test
