#include <gmock/gmock.h>

#include "base/errors.h"
#include "rules/rule_set.h"
#include "sources/mysql/client/connection.h"
#include "sources/mysql/joins/lookups.h"
#include "sources/mysql/joins/plans.h"
#include "support/eventually.h"
#include "support/proxy.h"
#include "support/source/source_fixture.h"

namespace lockstep::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* items_query =
    "SELECT qty, name FROM item JOIN product p ON p.id = product_id WHERE order_id = ${id}";
constexpr const char* rename_product = "UPDATE product SET name = CONCAT(name, 'x') WHERE id = 7";
const Seen orders_of_product{.keys = {"order:1", "order:2"}};

rules::RuleSpec order_rule(const std::string& sql = items_query) {
  return {.table = "j.orders", .keys = {"order:${id}"}, .depends_on = {sql}};
}

class Joins : public testing::TestWithParam<lab::Product> {
 protected:
  void SetUp() override {
    REQUIRE_SERVER(GetParam());
    create_tables(server());
  }

  static void create_tables(const lab::DatabaseServer& database) {
    database.sql(
        "DROP DATABASE IF EXISTS j; CREATE DATABASE j; USE j;"
        "CREATE TABLE orders (id INT PRIMARY KEY, v INT);"
        "CREATE TABLE product (id INT PRIMARY KEY, name TEXT, stock INT);"
        "CREATE TABLE item (order_id INT, product_id INT, qty INT, KEY (product_id));"
        "INSERT INTO orders VALUES (1, 0), (2, 0), (3, 0);"
        "INSERT INTO product VALUES (7, 'a', 0), (8, 'b', 0);"
        "INSERT INTO item VALUES (1, 7, 1), (2, 7, 1), (3, 8, 1);"
        "CREATE VIEW seen AS SELECT order_id, qty FROM item;"
        "DROP USER IF EXISTS joiner@localhost; CREATE USER joiner@localhost IDENTIFIED BY 'pw';"
        "GRANT SELECT ON j.* TO joiner@localhost;"
        "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO joiner@localhost");
  }

  static lab::DatabaseServer& server() { return shared_database(GetParam()); }
  static void sql(const std::string& statements) { server().sql("USE j;" + statements); }
  static stream::BinlogSourceOptions account() {
    return {{.hosts = {server().address()}, .user = "joiner", .password = "pw", .timeout = 120s}};
  }
  static std::string waiting_lookups(const lab::DatabaseServer& database = server()) {
    return database.sql(
        "SELECT id FROM information_schema.processlist WHERE info LIKE 'SELECT DISTINCT%'");
  }
};

TEST_P(Joins, DeleteOnlyForTheColumnsAndRowsThatAQueryReads) {
  SourceFixture source(account(), {order_rule()});
  sql("UPDATE product SET stock = 5");
  EXPECT_EQ(source.replay(), Seen());
  const joins::LookupTotals before = joins::lookup_totals();
  sql(rename_product);
  EXPECT_EQ(source.replay(), orders_of_product);
  sql("UPDATE item SET order_id = 1 WHERE order_id = 3");
  EXPECT_EQ(source.replay(), (Seen{.keys = {"order:1", "order:3"}}));
  EXPECT_EQ(joins::lookup_totals().queries, before.queries + 1);
  EXPECT_EQ(joins::lookup_totals().rows, before.rows + 2);
}

TEST_P(Joins, LookUpByEachKindOfColumn) {
  const std::vector<std::pair<std::string, std::string>> kinds{
      {"BINARY(4)", "X'2C7E00'"},
      {"VARBINARY(4)", "''"},
      {"CHAR(4) CHARSET latin1", "'é,'''"},
      {"ENUM('x', '~')", "'~'"},
      {"DECIMAL(30, 2)", "-12345678901234567890.5"},
      {"BIGINT UNSIGNED", "18446744073709551615"},
      {"INT(5) ZEROFILL", "8"},
      {"DATETIME(3)", "'2020-02-03 04:05:06.7'"},
      {"TIMESTAMP NULL", "'2020-02-03 04:05:06'"},
      {"TIME", "'-1:02:03'"},
      {GetParam() == lab::Product::mariadb ? "UUID" : "CHAR(36)",
       "'123e4567-e89b-12d3-a456-426655440000'"}};
  std::vector<rules::RuleSpec> rules;
  std::string create;
  std::string change;
  Seen expected;
  for (const auto& [type, value] : kinds) {
    const size_t n = rules.size();
    create += fmt::format(
        "CREATE TABLE a{0} (id INT, c {1}); CREATE TABLE b{0} (c {1});"
        "INSERT INTO a{0} VALUES ({0}, {2}), (99, NULL);",
        n, type, value);
    change += fmt::format("INSERT INTO b{} VALUES ({}), (NULL);", n, value);
    rules.push_back({.table = fmt::format("j.a{}", n),
                     .keys = {"k:${id}"},
                     .depends_on = {fmt::format("SELECT 1 FROM b{} WHERE c = ${{c}}", n)}});
    expected.keys.insert(fmt::format("k:{}", n));
  }
  sql(create);
  SourceFixture source(account(), rules);
  sql(change);
  EXPECT_EQ(source.replay(), expected);
}

TEST_P(Joins, SpellALookedUpKeyAsTheRowsOwnChangeDoes) {
  sql("CREATE TABLE odd (product_id INT, v INT, a INT(5) ZEROFILL, b BIT(9), c YEAR, d SET('x', "
      "'y'),"
      " e ENUM('é'), f CHAR(4) CHARSET latin1, g BINARY(3), h DECIMAL(6, 2), i TIMESTAMP(2) NULL,"
      " j TIME(1), k DATE, l TEXT, KEY (product_id));"
      "INSERT INTO odd VALUES (7, 0, 8, 257, 2020, 'y,x', 'é', 'ü ', 'a', 1.5, '2020-02-03 "
      "04:05:06',"
      " '-1:02:03', '2020-02-03', NULL)");
  SourceFixture source(
      account(),
      {{.table = "j.odd",
        .keys = {"k:${a}:${b}:${c}:${d}:${e}:${f}:${g|hex}:${h}:${i}:${j}:${k}:${l|null('-')}"},
        .depends_on = {"SELECT name FROM product WHERE id = ${product_id}"}}});
  sql("UPDATE odd SET v = 1");
  const Seen direct = source.replay();
  ASSERT_EQ(direct.keys.size(), 1U);
  sql(std::string("SET GLOBAL sql_mode = 'PAD_CHAR_TO_FULL_LENGTH,ANSI';") + rename_product);
  EXPECT_EQ(source.replay(), direct);
  sql("SET GLOBAL sql_mode = DEFAULT");
}

TEST_P(Joins, ReadALargeFanOutInPages) {
  // The first page ends inside the NULLs, and the second between texts that compare as equal.
  sql("CREATE TABLE wide (product_id INT, a VARCHAR(9), b INT, KEY (product_id));"
      "INSERT INTO wide WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < "
      "149)"
      " SELECT 7, ELT(x.n % 4 - 1, 'a', 'A'), x.n * 150 + y.n FROM d x, d y");
  constexpr size_t rows = 22'500;
  const rules::RuleSpec rule{.table = "j.wide",
                             .keys = {"w:${a|null('-')}:${b}"},
                             .depends_on = {"SELECT name FROM product WHERE id = ${product_id}"}};
  stream::BinlogSourceOptions options = account();
  options.max_fan_out = rows;
  SourceFixture paged(options, {rule});
  options.max_fan_out = rows - 1;
  SourceFixture capped(options, {rule});
  sql(rename_product);
  const joins::LookupTotals before = joins::lookup_totals();
  const Seen seen = paged.replay();
  EXPECT_EQ(seen.keys.size(), rows);
  EXPECT_THAT(seen.sweeps, testing::IsEmpty());
  EXPECT_EQ(joins::lookup_totals().rows, before.rows + rows);
  EXPECT_EQ(joins::lookup_totals().queries, before.queries + 2 + (rows / joins::max_page_rows));
  EXPECT_THAT(capped.replay().sweeps, testing::ElementsAre("lookup j.wide"));
}

TEST_P(Joins, LookUpManyRowsInFewQueries) {
  sql("INSERT INTO product WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n "
      "< 40)"
      " SELECT x.n * 40 + y.n, 'a', 0 FROM d x, d y; INSERT INTO item SELECT id, id, 1 FROM "
      "product");
  SourceFixture source(account(), {order_rule()});
  sql("UPDATE product SET name = 'z' WHERE id > 8");
  const joins::LookupTotals before = joins::lookup_totals();
  EXPECT_EQ(source.replay().keys.size(), 1600U);
  EXPECT_THAT(joins::lookup_totals().queries - before.queries,
              testing::AllOf(testing::Ge(4U), testing::Le(30U)));
}

TEST_P(Joins, HoldThePositionButNoDirectDeleteWhileALookupWaits) {
  SourceFixture source(account(), {order_rule()});
  source.start();
  source.drain(server());
  const change::Position before = source.position();
  mysql::Connection locker(root_at(server().address()));
  locker.query("LOCK TABLES j.item WRITE");
  sql(rename_product);
  ASSERT_TRUE(eventually([] { return !waiting_lookups().empty(); }));
  sql("UPDATE orders SET v = 1 WHERE id = 3");
  ASSERT_TRUE(eventually([&] { return source.peek().keys.contains("order:3"); }));
  source.stop();
  EXPECT_EQ(source.position(), before);
  EXPECT_EQ(source.take(), Seen{.keys = {"order:3"}});
  locker.query("UNLOCK TABLES");
  EXPECT_EQ(source.replay(), (Seen{.keys = {"order:1", "order:2", "order:3"}}));
}

TEST_P(Joins, LookUpAgainInASecondReading) {
  SourceFixture source(account(), {order_rule()});
  const change::Position from = source.position();
  sql(rename_product);
  source.replay();
  Seen seen;
  const auto sink = [&](const change::Batch& batch) {
    for (size_t i = 0; i < batch.keys.size(); ++i) seen.keys.emplace(batch.keys[i].name);
  };
  source.source().reread(from, source.position(), sink, {});
  EXPECT_EQ(seen, orders_of_product);
}

TEST_P(Joins, RepeatALookupWhoseConnectionIsCut) {
  SourceFixture source(account(), {order_rule()});
  source.start();
  mysql::Connection locker(root_at(server().address()));
  locker.query("LOCK TABLES j.item WRITE");
  sql(rename_product);
  ASSERT_TRUE(eventually([] { return !waiting_lookups().empty(); }));
  sql("KILL " + waiting_lookups());
  locker.query("UNLOCK TABLES");
  EXPECT_EQ(source.drain(server()), orders_of_product);
}

TEST_P(Joins, GoOnWithoutASweepThroughACleanChangeOfPrimary) {
  const lab::DatabaseServer first(GetParam());
  const lab::DatabaseServer second(GetParam());
  second.sql("SET GLOBAL read_only = 1");
  create_tables(first);
  replicate(first, second);
  stream::BinlogSourceOptions options = account();
  options.primary.hosts = {first.address(), second.address()};
  SourceFixture source(options, {order_rule()});
  source.start();

  first.sql("SET GLOBAL read_only = 1");
  mysql::Connection locker(root_at(first.address()));
  locker.query("LOCK TABLES j.item WRITE");
  first.sql(std::string("USE j;") + rename_product);
  ASSERT_TRUE(eventually([&] { return !waiting_lookups(first).empty(); }));
  wait_for_replica(first, second);
  // Only a lookup on the new primary finds order 4.
  second.sql(
      "STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = 0; USE j;"
      "SET sql_log_bin = 0; INSERT INTO item VALUES (4, 8, 1); SET sql_log_bin = 1;"
      "UPDATE product SET name = 'c' WHERE id = 8; INSERT INTO orders VALUES (5, 0)");
  ASSERT_TRUE(eventually([&] { return source.peek().keys.contains("order:5"); }));
  first.sql("KILL " + waiting_lookups(first));
  EXPECT_EQ(source.drain(second), (Seen{{"order:1", "order:2", "order:3", "order:4", "order:5"}}));
}

TEST_P(Joins, WaitForAPrimaryThatIsDownDuringALookup) {
  lab::Proxy proxy(server().port());
  stream::BinlogSourceOptions options = account();
  options.primary.hosts = {proxy.address()};
  SourceFixture source(options, {order_rule()});
  source.start();
  mysql::Connection locker(root_at(server().address()));
  locker.query("LOCK TABLES j.item WRITE");
  sql(rename_product);
  ASSERT_TRUE(eventually([] { return !waiting_lookups().empty(); }));
  proxy.refuse();
  locker.query("UNLOCK TABLES");
  const size_t links = proxy.links_accepted();
  ASSERT_TRUE(eventually([&] { return proxy.links_accepted() > links + 6; }));
  EXPECT_EQ(source.peek(), Seen());
  proxy.restore();
  EXPECT_EQ(source.drain(server()), orders_of_product);
}

TEST_P(Joins, SweepWhenALookupTakesTooLong) {
  stream::BinlogSourceOptions options = account();
  options.primary.timeout = 4s;
  SourceFixture source(options, {order_rule()});
  source.start();
  mysql::Connection locker(root_at(server().address()));
  locker.query("LOCK TABLES j.item WRITE");
  sql(rename_product);
  EXPECT_EQ(source.drain(server()), Seen{.sweeps = {"lookup j.orders"}});
}

TEST_P(Joins, GiveThePrimaryARestFromALookupThatTimedOut) {
  stream::BinlogSourceOptions options = account();
  options.primary.timeout = 4s;
  mysql::Connection locker(root_at(server().address()));
  const joins::Plans plans =
      joins::read_plans(rules::RuleSet(rules::RuleSetSpec{{order_rule()}}), locker, "");
  joins::Lookups lookups(options.primary, 10, {});
  const auto run = [&] {
    EXPECT_TRUE(lookups.connect_to(""));
    return lookups.run(*plans.at(0).watches.at(1).routes.at(0).lookup,
                       std::vector<joins::Lookups::Values>{{"7"}}, [](const auto& /*rows*/) {});
  };
  locker.query("LOCK TABLES j.item WRITE");
  EXPECT_THAT(run(), HasSubstr("MySQL at"));
  EXPECT_THAT(run(), HasSubstr("timed out a moment ago"));
  locker.query("UNLOCK TABLES");
  EXPECT_TRUE(eventually([&] { return run().empty(); }));
}

TEST_P(Joins, SweepOnlyWhenOneRowIsPastTheFanOut) {
  stream::BinlogSourceOptions options = account();
  options.max_fan_out = 2;
  SourceFixture source(options, {order_rule()});
  sql("UPDATE product SET name = 'c'");
  EXPECT_EQ(source.replay(), (Seen{.keys = {"order:1", "order:2", "order:3"}}));
  sql(std::string("INSERT INTO item VALUES (3, 7, 1);") + rename_product);
  EXPECT_EQ(source.replay(), (Seen{{"order:3"}, {"lookup j.orders"}}));
}

TEST_P(Joins, CountDdlCascadesStatementsAndXaAsOnTheRulesOwnTable) {
  sql("CREATE TABLE maker (id INT PRIMARY KEY); INSERT INTO maker VALUES (0);"
      "ALTER TABLE product ADD FOREIGN KEY (stock) REFERENCES maker (id) ON DELETE CASCADE");
  SourceFixture source(account(), {order_rule()});
  sql(fmt::format("XA START 'a'; {}; XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a'", rename_product));
  EXPECT_EQ(source.replay(), orders_of_product);
  sql(std::string("SET binlog_format = STATEMENT;") + rename_product);
  EXPECT_EQ(source.replay(), Seen{.sweeps = {"statement j.orders"}});
  sql("DELETE FROM maker");
  EXPECT_EQ(source.replay(), Seen{.sweeps = {"cascade j.orders"}});
  sql("TRUNCATE item");
  EXPECT_EQ(source.replay(), Seen{.sweeps = {"ddl j.orders"}});
}

TEST_P(Joins, FollowTheTablesThatAViewReadsNow) {
  const rules::RuleSpec rule = order_rule("SELECT * FROM seen WHERE order_id = ${id}");
  EXPECT_THAT([&] { SourceFixture(account(), {rule}); },
              ThrowsMessage<Error>(HasSubstr("GRANT SHOW VIEW ON j.seen")));
  sql("GRANT SHOW VIEW ON j.* TO joiner@localhost");
  SourceFixture source(account(), {rule});
  source.start();
  sql("CREATE OR REPLACE VIEW seen AS SELECT order_id, name FROM item, product WHERE id = "
      "product_id");
  EXPECT_EQ(source.drain(server()), Seen{.sweeps = {"ddl j.orders"}});
  sql(rename_product);
  EXPECT_EQ(source.drain(server()), orders_of_product);
}

TEST_P(Joins, HoldNoDirectDeleteForALookupWhileThePlansChange) {
  sql("GRANT SHOW VIEW ON j.* TO joiner@localhost; CREATE TABLE tag (id INT, product_id INT, KEY "
      "(product_id));"
      "CREATE TABLE maker (id INT); CREATE VIEW label AS SELECT id FROM maker");
  SourceFixture source(
      account(), {order_rule(),
                  {.table = "j.tag",
                   .keys = {"tag:${id}"},
                   .depends_on = {"SELECT stock FROM product WHERE id = ${product_id}"}},
                  {.table = "j.maker", .keys = {"labels"}, .depends_on = {"SELECT * FROM label"}}});
  source.start();
  const auto passes = [&](int order) {
    sql(fmt::format("UPDATE orders SET v = 1 WHERE id = {}", order));
    return eventually([&] { return source.peek().keys.contains(fmt::format("order:{}", order)); },
                      40s);
  };
  mysql::Connection item_locker(root_at(server().address()));
  mysql::Connection tag_locker(root_at(server().address()));
  item_locker.query("LOCK TABLES j.item WRITE");
  tag_locker.query("LOCK TABLES j.tag WRITE");
  sql("UPDATE product SET name = 'c' WHERE id = 8");
  ASSERT_TRUE(eventually([] { return !waiting_lookups().empty(); }));
  // The review and the lookup of the tags gather behind that one, and then come in one round.
  sql("CREATE OR REPLACE VIEW label AS SELECT v id FROM orders; UPDATE product SET stock = 1");
  ASSERT_TRUE(passes(1));
  item_locker.query("UNLOCK TABLES");
  ASSERT_TRUE(eventually([&] { return source.peek().keys.contains("order:3"); }));
  EXPECT_TRUE(eventually([&] { return source.peek().sweeps.contains("lookup j.tag"); }, 40s));
  EXPECT_TRUE(passes(2));
}

TEST_P(Joins, FollowAColumnThatIsAddedUnderAStar) {
  SourceFixture source(account(), {order_rule("SELECT * FROM item WHERE order_id = ${id}")});
  source.start();
  sql("ALTER TABLE item ADD note INT");
  EXPECT_EQ(source.drain(server()), Seen{.sweeps = {"ddl j.orders"}});
  sql("UPDATE item SET note = 1 WHERE order_id = 3");
  EXPECT_EQ(source.drain(server()), Seen{.keys = {"order:3"}});
}

TEST_P(Joins, SweepNothingForAMigrationThatNoQueryFeels) {
  sql("ALTER TABLE product MODIFY name VARCHAR(10)");
  SourceFixture source(account(), {order_rule()});
  source.start();
  sql("ALTER TABLE product MODIFY name VARCHAR(20), ADD note INT");
  EXPECT_EQ(source.drain(server()), Seen());
  sql(rename_product);
  EXPECT_EQ(source.drain(server()), orders_of_product);
}

TEST_P(Joins, NoticeAtOnceThatAnAddedColumnChangesAQuery) {
  SourceFixture source(account(),
                       {order_rule("SELECT (SELECT qty FROM product WHERE id = product_id) "
                                   "FROM item WHERE order_id = ${id}")});
  source.start();
  sql("ALTER TABLE product ADD qty INT");
  EXPECT_EQ(source.drain(server()), Seen{.sweeps = {"ddl j.orders"}});
  sql("UPDATE product SET qty = 1 WHERE id = 7");
  EXPECT_EQ(source.drain(server()), orders_of_product);
}

TEST_P(Joins, SweepWhileATableIsGoneAndFollowItWhenItReturns) {
  SourceFixture source(account(), {order_rule()});
  source.start();
  sql("RENAME TABLE item TO away");
  EXPECT_THAT(source.drain(server()).sweeps, Contains("ddl j.orders"));
  sql(rename_product);
  EXPECT_THAT(source.drain(server()).sweeps, Contains("lookup j.orders"));
  sql("RENAME TABLE away TO item");
  EXPECT_THAT(source.drain(server()).sweeps, Contains("ddl j.orders"));
  sql(rename_product);
  EXPECT_EQ(source.drain(server()), orders_of_product);
}

TEST_P(Joins, FollowASelectIfTheyCanAndStartEitherWay) {
  rules::RuleSpec rule{.table = "j.orders", .keys = {"order:${id}"}, .select = items_query};
  SourceFixture followed(account(), {rule});
  rule.select = "SELECT name FROM product WHERE id > ${id}";
  SourceFixture unfollowed(account(), {rule});
  sql(rename_product);
  EXPECT_EQ(followed.replay(), orders_of_product);
  EXPECT_EQ(unfollowed.replay(), Seen());
}

TEST_P(Joins, RefuseAtStartWhatTheyCannotFollow) {
  const auto refusal = [](const rules::RuleSpec& rule) {
    return [rule] { SourceFixture(account(), {rule}); };
  };
  EXPECT_THAT(refusal(order_rule("SELECT name FROM product WHERE id > ${id}")),
              ThrowsMessage<Error>(HasSubstr("the rule for j.orders: its depends_on cannot be "
                                             "followed: at line 1, column 18")));
  rules::RuleSpec rule = order_rule();
  rule.table = "j.order*";
  EXPECT_THAT(refusal(rule), ThrowsMessage<Error>(HasSubstr("one rule for each")));
}

TEST(JoinRules, HaveAFingerprintThatOnlyDependsOnChanges) {
  const auto fingerprint = [](const rules::RuleSpec& rule) {
    return rules::RuleSet(rules::RuleSetSpec{{rule}}).patterns().front().fingerprint;
  };
  rules::RuleSpec plain{.table = "j.orders", .keys = {"order:${id}"}};
  const std::string before = fingerprint(plain);
  plain.select = items_query;
  EXPECT_EQ(fingerprint(plain), before);
  EXPECT_NE(fingerprint(order_rule()), before);
}

INSTANTIATE_TEST_SUITE_P(, Joins, testing::Values(lab::Product::mariadb, lab::Product::mysql_8_4),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::test
