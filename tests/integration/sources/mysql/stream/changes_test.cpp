#include "integration/sources/mysql/stream/shop.h"

namespace lockstep::test {
namespace {

struct Case {
  std::string_view name;
  std::string_view setup;
  std::string_view change;
  Seen expected;
};

const Seen nothing;
const Seen u_swept{.sweeps = {"ddl shop.u"}};
const Seen u_cascaded{.sweeps = {"cascade shop.u"}};
const Seen org_10_keys{.keys = {"u:1", "u:2", "org:10"}};

constexpr std::string_view partitioned =
    "ALTER TABLE u PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (2),"
    " PARTITION b VALUES LESS THAN MAXVALUE);"
    "CREATE TABLE spare (id INT PRIMARY KEY, org INT, v INT)";

constexpr std::string_view with_parents =
    "CREATE TABLE land (id INT PRIMARY KEY); INSERT INTO land VALUES (7);"
    "CREATE TABLE org (id INT PRIMARY KEY, land INT, note INT,"
    " FOREIGN KEY (land) REFERENCES land (id) ON DELETE CASCADE ON UPDATE CASCADE);"
    "INSERT INTO org VALUES (10, 7, 0);"
    "ALTER TABLE u ADD FOREIGN KEY (org) REFERENCES org (id) ON DELETE CASCADE ON UPDATE CASCADE";

const std::vector<Case> ddl_cases{
    {"truncate", "", "TRUNCATE u", u_swept},
    {"an ALTER that rounds", "ALTER TABLE u MODIFY v DECIMAL(5,2)",
     "ALTER TABLE `shop`.`u` MODIFY v DECIMAL(5,0)", u_swept},
    {"a dropped partition", partitioned, "ALTER TABLE u DROP PARTITION a", u_swept},
    {"an exchanged partition", partitioned, "ALTER TABLE u EXCHANGE PARTITION a WITH TABLE spare",
     u_swept},
    {"an online schema change",
     "",
     "CREATE TABLE _u_new LIKE u; ALTER TABLE _u_new MODIFY org INT FIRST;"
     "INSERT INTO _u_new (id, org) VALUES (5, 50);"
     "RENAME /* note */ TABLE u TO _u_del, _u_new TO u; DROP TABLE _u_del; UPDATE u SET v = 1",
     {{"u:5", "org:50"}, {"ddl shop.u"}}},
    {"DDL on other tables", "",
     "CREATE TABLE other (u INT, w INT) /*!50100 PARTITION BY HASH (u) */;"
     "ALTER TABLE other ADD org INT COMMENT 'rename to u'; TRUNCATE other; DROP TABLE other;"
     "CREATE VIEW seen AS SELECT * FROM u; CREATE PROCEDURE wipe() TRUNCATE u",
     nothing},
    {"DDL that leaves rows alone", "",
     "CREATE INDEX a ON u (v); ALTER TABLE u ADD KEY b (org, v), DROP KEY a; ANALYZE TABLE u;"
     "CREATE USER visitor; GRANT SELECT ON shop.u TO visitor; DROP USER visitor;"
     "BEGIN; UPDATE u SET v = 1 WHERE id = 1; SAVEPOINT s; COMMIT",
     u1_keys},
    {"a dropped database", "", "DROP DATABASE shop", {.sweeps = all_swept("ddl")}},
    {"a dropped table stops no other rule",
     "",
     "DROP TABLE u; INSERT INTO w VALUES (3)",
     {{"w:3"}, {"ddl shop.u"}}},
};

const std::vector<Case> write_cases{
    {"both images", "", "UPDATE u SET org = 20 WHERE id = 1", {{"u:1", "org:10", "org:20"}}},
    {"a minimal image",
     "",
     "SET binlog_row_image = MINIMAL; UPDATE u SET org = 20 WHERE id = 1",
     {{"u:1", "org:20"}, {"missing_columns shop.u"}}},
    {"a statement",
     "",
     "SET binlog_format = STATEMENT; UPDATE u SET v = 1",
     {.sweeps = all_swept("statement")}},
    {"statements as pt-table-checksum's",
     "CREATE DATABASE IF NOT EXISTS percona; CREATE TABLE IF NOT EXISTS percona.checksums (n INT)",
     "SET binlog_format = STATEMENT; DELETE FROM `percona`.`checksums` WHERE n = 1;"
     "REPLACE INTO `percona`.`checksums` (n) SELECT COUNT(*) FROM `shop`.`u`;"
     "UPDATE `percona`.`checksums` SET n = 1",
     nothing},
    {"a deleted parent", with_parents, "DELETE FROM org", org_10_keys},
    {"a deleted grandparent", with_parents, "DELETE FROM land", org_10_keys},
    {"a changed parent key",
     with_parents,
     "UPDATE org SET id = 11",
     {{"u:1", "u:2", "org:10", "org:11"}}},
    {"changes that do not reach the child", with_parents,
     "UPDATE org SET note = 1; UPDATE land SET id = 8; INSERT INTO org VALUES (12, 8, 0);"
     "SET foreign_key_checks = 0; DELETE FROM org",
     nothing},
    {"XA in two phases", "",
     "XA START 'a'; UPDATE u SET v = 1 WHERE id = 1; XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a';"
     "XA START 'b'; INSERT INTO w VALUES (1); XA END 'b'; XA PREPARE 'b'; XA ROLLBACK 'b'",
     u1_keys},
    {"XA in one phase", "",
     "XA START 'a'; UPDATE u SET v = 1 WHERE id = 1; XA END 'a'; XA COMMIT 'a' ONE PHASE", u1_keys},
    {"XA on another table", "CREATE TABLE other (id INT)",
     "XA START 'a'; INSERT INTO other VALUES (1); XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a'",
     nothing},
};

class Changes : public OnEachFlavor {
 protected:
  static DatabaseServer& fresh_shop(std::string_view setup = "") {
    DatabaseServer& server = shared_database(GetParam());
    create_shop(server);
    if (!setup.empty()) server.sql(fmt::format("USE shop; {}", setup));
    return server;
  }

  static Seen replay_after_restart(const DatabaseServer& server, const change::Position& from) {
    ShopSource source(server);
    source.rewind(from);
    return source.replay();
  }

  // It is read twice: as it happens, and afterwards, when the tables have changed already.
  static void check_case(const Case& each) {
    SCOPED_TRACE(each.name);
    const DatabaseServer& server = fresh_shop(each.setup);
    ShopSource source(server);
    const change::Position before = source.position();
    source.start();
    server.sql(fmt::format("USE shop; {}", each.change));
    EXPECT_EQ(source.drain(server), each.expected);
    source.stop();
    source.rewind(before);
    EXPECT_EQ(source.replay(), each.expected);
  }

  static void check(const std::vector<Case>& cases) {
    for (const std::string metadata : {"FULL", "DEFAULT"}) {
      SCOPED_TRACE("binlog_row_metadata = " + metadata);
      shared_database(GetParam()).sql("SET GLOBAL binlog_row_metadata = " + metadata);
      std::ranges::for_each(cases, check_case);
    }
  }
};

TEST_P(Changes, DdlSweepsOnlyTheTablesThatItCanChange) { check(ddl_cases); }

TEST_P(Changes, WritesGiveKeysOrTheRightSweep) { check(write_cases); }

TEST_P(Changes, ColumnsThatMovedWhileStoppedAreCoveredByASweepOrByTheirNames) {
  const std::string_view changes =
      "USE shop; UPDATE u SET v = 1 WHERE id = 1; ALTER TABLE u MODIFY org INT FIRST;"
      "UPDATE u SET v = 1 WHERE id = 2";
  ShopSource unnamed(fresh_shop());
  shared_database(GetParam()).sql(changes);
  const Seen seen = replay_after_restart(shared_database(GetParam()), unnamed.position());
  EXPECT_THAT(seen.keys, testing::IsSupersetOf({"u:2", "org:10"}));
  EXPECT_EQ(seen.sweeps, u_swept.sweeps);

  const DatabaseServer& server = fresh_shop("SET GLOBAL binlog_row_metadata = FULL");
  ShopSource named(server);
  server.sql(fmt::format("{}; SET GLOBAL binlog_row_metadata = DEFAULT", changes));
  EXPECT_EQ(replay_after_restart(server, named.position()),
            (Seen{{"u:1", "u:2", "org:10"}, u_swept.sweeps}));
}

TEST_P(Changes, AForeignKeyAddedAtRunTimeIsFollowed) {
  const DatabaseServer& server = fresh_shop();
  ShopSource source(server);
  source.start();
  server.sql(fmt::format("USE shop; {}", with_parents));
  EXPECT_EQ(source.drain(server), nothing);
  server.sql("USE shop; ALTER TABLE land ADD note INT");
  EXPECT_EQ(source.drain(server), nothing);
  server.sql("USE shop; RENAME TABLE land TO country");
  EXPECT_EQ(source.drain(server), nothing);
  // No snapshot from before DDL serves, and the next one takes a moment.
  ASSERT_TRUE(eventually([&] {
    server.sql("USE shop; INSERT INTO country (id) VALUES (8); DELETE FROM country WHERE id = 8");
    return source.drain(server) == nothing;
  }));
  server.sql("DELETE FROM shop.country");
  EXPECT_EQ(source.drain(server), org_10_keys);
}

TEST_P(Changes, ACascadeWhoseForeignKeyWasDroppedSinceIsStillSwept) {
  const DatabaseServer& server = fresh_shop(with_parents);
  ShopSource source(server);
  const change::Position before = source.position();
  server.sql("USE shop; DELETE FROM land; ALTER TABLE org DROP FOREIGN KEY org_ibfk_1");
  EXPECT_THAT(source.replay().sweeps, testing::Contains("cascade shop.u"));
  EXPECT_EQ(replay_after_restart(server, before), u_swept);
}

TEST_P(Changes, ANewTableThatMatchesAPatternIsFollowed) {
  const DatabaseServer& server = fresh_shop("CREATE TABLE order_1 (id INT)");
  SourceFixture source(server, {{.table = "shop.order_*", .keys = {"o:${id}"}}});
  source.start();
  server.sql(
      "USE shop; CREATE TABLE order_2 (note INT, id INT(3) ZEROFILL);"
      "INSERT INTO order_2 VALUES (0, 7)");
  EXPECT_EQ(source.drain(server), Seen{{"o:007"}});
  server.sql(
      "USE shop; SET sql_log_bin = 0; CREATE TABLE order_3 (id INT); SET sql_log_bin = 1;"
      "INSERT INTO order_3 VALUES (8)");
  EXPECT_EQ(source.drain(server), Seen{{"o:8"}});
}

TEST_P(Changes, ADroppedColumnSweepsItsRuleAndStopsNoOther) {
  const DatabaseServer& server = fresh_shop();
  ShopSource source(server);
  source.start();
  server.sql("USE shop; ALTER TABLE u DROP org; UPDATE u SET v = 1; INSERT INTO w VALUES (3)");
  const Seen seen = source.drain(server);
  EXPECT_THAT(seen.keys, testing::Contains("w:3"));
  EXPECT_THAT(seen.sweeps, testing::ElementsAre("ddl shop.u", "missing_columns shop.u"));
}

ON_BOTH_FLAVORS(Changes);

TEST(VersionedTables, ADeleteCountsAsOneAlthoughItIsLoggedAsAnUpdate) {
  REQUIRE_SERVER(Product::mariadb);
  const DatabaseServer& server = shared_database();
  const std::string named_period =
      ", since TIMESTAMP(6) AS ROW START, till TIMESTAMP(6) AS ROW END,"
      " PERIOD FOR SYSTEM_TIME (since, till)";
  for (const char* metadata : {"FULL", "DEFAULT"}) {
    for (const std::string& period : {std::string(), named_period}) {
      SCOPED_TRACE(metadata + period);
      create_shop(server);
      server.sql(fmt::format(
          "USE shop; SET GLOBAL binlog_row_metadata = {};"
          "CREATE TABLE org (id INT PRIMARY KEY, name TEXT UNIQUE {}) WITH SYSTEM VERSIONING;"
          "SET system_versioning_alter_history = KEEP; ALTER TABLE org ADD note INT;"
          "INSERT INTO org (id) VALUES (10);"
          "ALTER TABLE u ADD FOREIGN KEY (org) REFERENCES org (id) ON DELETE CASCADE",
          metadata, period));
      SourceFixture source(server,
                           {{.table = "shop.u", .keys = {"u:${id}"}},
                            {.table = "shop.org", .keys = {"o:${id}"}, .columns = {"name"}}});
      server.sql("UPDATE shop.org SET note = 1");
      EXPECT_THAT(source.replay().sweeps, testing::IsEmpty());
      server.sql("DELETE FROM shop.org");
      EXPECT_EQ(source.replay(), (Seen{{"o:10"}, u_cascaded.sweeps}));
    }
  }
}

class OtherVersions : public OnEachFlavor {};

TEST_P(OtherVersions, FollowRowsDdlCascadesAndARestart) {
  DatabaseServer server(GetParam());
  create_shop(server);
  server.sql(fmt::format("USE shop; {}", with_parents));
  ShopSource source(server);
  source.start();
  server.sql(fmt::format("{}; TRUNCATE shop.w", touch_u1));
  EXPECT_EQ(source.drain(server), (Seen{u1_keys.keys, {"ddl shop.w"}}));
  server.restart();
  ASSERT_TRUE(eventually([&] {
    server.sql("USE shop; INSERT INTO land VALUES (8); DELETE FROM land WHERE id = 8");
    return source.drain(server) == nothing;
  }));
  server.sql("DELETE FROM shop.land");
  EXPECT_EQ(source.drain(server), org_10_keys);
  const bool logs_cascades =
      !server.sql("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'").empty();
  EXPECT_EQ(open_snapshots(server) == 0, logs_cascades);
}

INSTANTIATE_TEST_SUITE_P(, OtherVersions, testing::Values(Product::mysql_8_0, Product::mysql_9),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::test
