// Which rules a migration sweeps, and that the rows around it still give their keys.

#include "integration/sources/mysql/stream/shop.h"
#include "sources/mysql/client/connection.h"

namespace lockstep::test {
namespace {

// The two rules spell their table differently, so that their sweeps can be told apart.
const rules::RuleSpec narrow{
    .table = "m.p", .keys = {"p:${id}", "sku:${sku}"}, .columns = {"name", "qty", "state"}};
const rules::RuleSpec whole{.table = "M.P", .keys = {"all:${id}"}};

using Sweeps = std::set<std::string>;
const Sweeps neither;
const Sweeps only_whole{"ddl M.P"};
const Sweeps both{"ddl m.p", "ddl M.P"};

struct Script {
  std::string_view name;
  std::vector<std::string> statements;
  Sweeps expected;
};

// As the tools send them: Django 5.2, Laravel 8, Rails 6.1 and pt-online-schema-change 3.2.
const std::vector<Script> of_tools{
    {"Django",
     {"ALTER TABLE `p` ADD COLUMN `weight` integer DEFAULT 0 NOT NULL",
      "ALTER TABLE `p` ALTER COLUMN `weight` DROP DEFAULT",
      "ALTER TABLE `p` MODIFY `name` varchar(150) NOT NULL",
      ("ALTER TABLE `p` ADD COLUMN `brand_id` bigint UNSIGNED NULL , ADD CONSTRAINT `p_fk_maker_id`"
       " FOREIGN KEY (`brand_id`) REFERENCES `maker`(`id`)"),
      "ALTER TABLE `p` RENAME COLUMN `weight` TO `grams`",
      "ALTER TABLE `p` DROP FOREIGN KEY `p_fk_maker_id`", "ALTER TABLE `p` DROP COLUMN `brand_id`"},
     only_whole},
    {"Laravel",
     {("alter table `p` add `subtitle` varchar(255) null after `name`, add `featured` tinyint(1) "
       "not"
       " null default '0' after `id`, add `brand_id` bigint unsigned null"),
      ("alter table `p` add constraint `p_brand_id_foreign` foreign key (`brand_id`) references"
       " `maker` (`id`) on delete set null"),
      "alter table `p` add index `p_featured_index`(`featured`)",
      ("ALTER TABLE p CHANGE sku sku VARCHAR(60) CHARACTER SET utf8mb4 NOT NULL COLLATE "
       "`utf8mb4_bin`"),
      "ALTER TABLE p CHANGE subtitle tagline VARCHAR(255) DEFAULT NULL",
      "alter table `p` drop `tagline`, drop `featured`"},
     only_whole},
    {"Rails",
     {"ALTER TABLE `p` CHANGE `qty` `qty` bigint DEFAULT 1 NOT NULL",
      "ALTER TABLE `p` CHANGE `id` `id` bigint NOT NULL AUTO_INCREMENT COMMENT 'the key'",
      "ALTER TABLE `p` DROP FOREIGN KEY made_by"},
     neither},
    {"SQL as in Flyway's files",
     {("-- Products can be retired.\nALTER TABLE p\n  MODIFY COLUMN state "
       "ENUM('new','sold','retired')"
       " NOT NULL DEFAULT 'new' /* in this order */"),
      "ALTER TABLE p ALTER qty SET DEFAULT 5, ALGORITHM=INPLACE, LOCK=NONE",
      "ALTER TABLE p ENGINE=InnoDB", "ALTER TABLE p DEFAULT CHARACTER SET latin1"},
     neither},
    {"gh-ost, up to its swap",
     {"create /* gh-ost */ table `m`.`_p_gho` like `m`.`p`",
      "alter /* gh-ost */ table `m`.`_p_gho` drop name", "drop table `m`.`_p_gho`"},
     neither},
    {"gh-ost's swap",
     {("create /* gh-ost */ table `m`.`_p_gho` like `m`.`p`; alter table `_p_gho` add x int first;"
       "insert ignore into `_p_gho` select 0, p.* from p;"
       "rename /* gh-ost */ table `m`.`p` to `m`.`_p_del`, `m`.`_p_gho` to `m`.`p`")},
     both},
};

const std::vector<Script> of_traps{
    {"a column that is dropped and added again",
     {"ALTER TABLE p DROP name, ADD name VARCHAR(100) NOT NULL AFTER sku"},
     both},
    {"a MODIFY that resets the collation", {"ALTER TABLE p MODIFY sku VARCHAR(60) NOT NULL"}, both},
    {"a column that is cut and made long again",
     {"SET sql_mode = ''; ALTER TABLE p MODIFY name VARCHAR(1) NOT NULL",
      "ALTER TABLE p MODIFY name VARCHAR(100) NOT NULL"},
     both},
    {"labels in a new order", {"ALTER TABLE p MODIFY state ENUM('sold','new') NOT NULL"}, both},
    {"NULLs that become zeros",
     {"SET sql_mode = ''; ALTER TABLE p MODIFY stock INT NOT NULL"},
     only_whole},
    {"one column for another, in the key's old place",
     {"ALTER TABLE p DROP stock", "ALTER TABLE p ADD other INT AFTER id"},
     only_whole},
    {"a new name for a column that cascades", {"ALTER TABLE p RENAME COLUMN maker_id TO m"}, both},
    {"a moved column", {"ALTER TABLE p MODIFY stock INT AFTER id"}, only_whole},
    {"a unique key that rejects no row", {"ALTER TABLE p ADD UNIQUE (sku)"}, neither},
};

class Migrations : public OnEachFlavor {
 protected:
  static const DatabaseServer& server() { return shared_database(GetParam()); }
  static void sql(const std::string& statements) { server().sql("USE m;" + statements); }

  static void create_tables() {
    server().sql(
        "DROP DATABASE IF EXISTS m; CREATE DATABASE m CHARSET utf8mb4; USE m;"
        "CREATE TABLE maker (id BIGINT UNSIGNED PRIMARY KEY); INSERT INTO maker VALUES (1), (2);"
        "CREATE TABLE p (stock INT, id INT AUTO_INCREMENT PRIMARY KEY,"
        " sku VARCHAR(40) COLLATE utf8mb4_bin NOT NULL, name VARCHAR(100) NOT NULL,"
        " qty INT NOT NULL, state ENUM('new','sold') NOT NULL, maker_id BIGINT UNSIGNED,"
        " CONSTRAINT made_by FOREIGN KEY (maker_id) REFERENCES maker (id) ON DELETE CASCADE);"
        "INSERT INTO p (sku, name, qty, maker_id) WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL"
        " SELECT i + 1 FROM n WHERE i < 9) SELECT CONCAT('s', i), 'name', 50, 1 + (i = 9) FROM n");
  }

  /// Runs the script with an update around each statement, and returns the keys of those.
  static std::set<std::string> run(const std::vector<std::string>& statements) {
    std::set<std::string> keys;
    std::string text;
    for (size_t id = 1; id <= statements.size() + 1; ++id) {
      text += fmt::format("UPDATE p SET qty = qty + 1 WHERE id = {};", id);
      for (const char* prefix : {"p:", "sku:s", "all:"}) keys.insert(prefix + std::to_string(id));
      if (id <= statements.size()) text += statements[id - 1] + ";";
    }
    sql(text);
    return keys;
  }

  // The stream reads it when the tables are already as the last statement left them.
  static void check(const Script& script) {
    SCOPED_TRACE(script.name);
    create_tables();
    SourceFixture source(server(), {narrow, whole});
    const std::set<std::string> keys = run(script.statements);
    EXPECT_EQ(source.replay(), (Seen{keys, script.expected}));
  }
};

TEST_P(Migrations, OfTheUsualToolsSweepOnlyTheRulesThatTheyReach) {
  std::ranges::for_each(of_tools, check);
}

TEST_P(Migrations, ThatOnlySeemHarmlessSweep) { std::ranges::for_each(of_traps, check); }

TEST_P(Migrations, SweepNoMoreWhenTheyAreReadAgainButAllAfterARestart) {
  create_tables();
  SourceFixture source(server(), {narrow, whole});
  const change::Position before = source.position();
  source.start();
  const Seen expected{run({"ALTER TABLE p ADD a INT FIRST", "ALTER TABLE p DROP stock"}),
                      only_whole};
  EXPECT_EQ(source.drain(server()), expected);
  EXPECT_THAT(source.batches(),
              testing::Contains(testing::Field(
                  &change::Batch::sweeps,
                  testing::Contains(testing::Field(
                      &change::SweepRequest::reason,
                      testing::HasSubstr(R"(changes a; the rule for M.P names no columns, so it )"
                                         R"(reads them all: columns = ["stock", "id", "sku")"))))));
  source.stop();
  source.rewind(before);
  EXPECT_EQ(source.replay(), expected);

  SourceFixture restarted(server(), {narrow, whole});
  restarted.rewind(before);
  EXPECT_THAT(restarted.replay().sweeps, testing::IsSupersetOf(both));
}

TEST_P(Migrations, ThatLiePastASecondReadingLeaveItNoRowToMisread) {
  create_tables();
  SourceFixture source(server(), {narrow});
  const change::Position from = source.position();
  run({});
  source.replay();
  const change::Position until = source.position();
  sql("DELETE FROM p WHERE id = 8");  // The reading ends with this.
  SourceFixture restarted(server(), {narrow});
  sql("ALTER TABLE p DROP stock, ADD other INT AFTER id");
  const auto reread = [&](SourceFixture& each) {
    EXPECT_EQ(each.replay().sweeps, neither);
    Seen seen;
    const change::Sink sink = [&](const change::Batch& batch) {
      for (size_t i = 0; i < batch.keys.size(); ++i) seen.keys.emplace(batch.keys[i].name);
      for (const change::SweepRequest& sweep : batch.sweeps) seen.sweeps.insert(sweep.reason);
    };
    each.source().reread(from, until, sink, {});
    return seen;
  };
  EXPECT_EQ(reread(source), (Seen{{"p:1", "sku:s1", "p:8", "sku:s8"}}));
  EXPECT_THAT(reread(restarted).sweeps, testing::ElementsAre(testing::HasSubstr("read again")));
}

TEST_P(Migrations, HoldThePositionUntilTheLaterDefinitionIsRead) {
  create_tables();
  SourceFixture source(server(), {narrow});
  const change::Position before = source.position();
  mysql::Connection root(root_at(server().address()));
  for (const char* statement :
       {"ALTER TABLE m.p MODIFY sku VARCHAR(60) NOT NULL", "LOCK TABLES m.p WRITE",
        "ALTER TABLE m.p DISABLE KEYS", "DELETE FROM m.p WHERE id = 1"}) {
    root.query(statement);
  }
  source.start();
  ASSERT_TRUE(eventually([&] { return source.peek().keys.contains("p:1"); }));
  let_it_run(source);
  EXPECT_TRUE(source.source().covers(source.position(), before));
  EXPECT_EQ(source.take().sweeps, neither);
  root.query("UNLOCK TABLES");
  EXPECT_EQ(source.drain(server()).sweeps, Sweeps{"ddl m.p"});
}

TEST_P(Migrations, ThatDropAForeignKeySweepIfItsCascadeMayHaveBeenMissed) {
  const std::string cascade = "DELETE FROM maker WHERE id = 2;";
  const std::string drop = "ALTER TABLE p DROP FOREIGN KEY made_by;";
  const auto covers_the_child = [](const Seen& seen) {
    return seen.keys.contains("p:9") || !seen.sweeps.empty();
  };
  create_tables();
  SourceFixture source(server(), {narrow});
  source.start();
  sql("ALTER TABLE p ADD a INT");
  source.drain(server());
  source.stop();
  // The second reading has the definition from before the ALTER, but the catalog's foreign keys.
  const change::Position before = source.position();
  sql(cascade + drop);
  EXPECT_TRUE(covers_the_child(source.replay()));
  source.rewind(before);
  EXPECT_TRUE(covers_the_child(source.replay()));

  create_tables();
  sql(drop);
  SourceFixture unaware(server(), {narrow});
  sql("ALTER TABLE p ADD CONSTRAINT made_by FOREIGN KEY (maker_id) REFERENCES maker (id)"
      " ON DELETE CASCADE;" +
      cascade + drop);
  EXPECT_TRUE(covers_the_child(unaware.replay())) << "no definition ever showed it";
}

TEST_P(Migrations, SweepARuleOnlyForWhatItsQueriesRead) {
  create_tables();
  sql("ALTER TABLE p ADD total INT AS (qty * 2)");
  const auto joined = [](const char* table, const std::string& items) {
    return rules::RuleSpec{.table = table,
                           .keys = {"maker:${id}"},
                           .columns = {"id"},
                           .depends_on = {"SELECT " + items + " FROM p WHERE maker_id = ${id}"}};
  };
  SourceFixture source(
      server(),
      {joined("m.maker", "name, total"),
       joined("M.MAKER", "*"),
       {.table = "m.p", .keys = {"p:${id}"}, .select = "SELECT sku FROM p WHERE id = ${id}"},
       {.table = "M.P", .keys = {"a:${id}"}, .select = "SELECT * FROM p WHERE id = ${id}"}});
  source.start();
  const auto swept_by = [&](const std::string& clauses) {
    sql("ALTER TABLE p " + clauses);
    Sweeps tables;
    for (const std::string& sweep : source.drain(server()).sweeps) tables.insert(sweep.substr(4));
    return tables;
  };
  const Sweeps stars{"M.MAKER", "M.P"};
  EXPECT_EQ(swept_by("MODIFY name TEXT NOT NULL, MODIFY qty BIGINT NOT NULL"), neither);
  EXPECT_EQ(swept_by("ADD note INT FIRST"), stars);
  EXPECT_EQ(swept_by("DROP stock"), stars);
  EXPECT_EQ(swept_by("MODIFY qty SMALLINT NOT NULL"), (Sweeps{"M.MAKER", "M.P", "m.maker"}));
  EXPECT_EQ(swept_by("MODIFY sku CHAR(2) COLLATE utf8mb4_bin"), (Sweeps{"M.MAKER", "M.P", "m.p"}));
  sql("UPDATE p SET qty = 1 WHERE id = 9");
  EXPECT_EQ(source.drain(server()), (Seen{{"maker:2", "p:9", "a:9"}}));
}

TEST_P(Migrations, ThatGiveANameInAQueryAnotherMeaningSweepItsRule) {
  create_tables();
  const std::string query =
      "SELECT (SELECT MAX(stock) FROM maker WHERE maker.id = p.maker_id) FROM p WHERE p.id = ${id}";
  SourceFixture source(
      server(), {{.table = "m.p", .keys = {"p:${id}"}, .columns = {"id"}, .depends_on = {query}}});
  source.start();
  sql("ALTER TABLE maker ADD stock INT");
  EXPECT_EQ(source.drain(server()).sweeps, Sweeps{"ddl m.p"});
}

TEST_P(Migrations, ThatSkippedTheBinlogAreFoundByTheNextThatDoesNot) {
  create_tables();
  SourceFixture source(server(), {narrow});
  sql("SET sql_log_bin = 0; ALTER TABLE p MODIFY id INT AUTO_INCREMENT FIRST; SET sql_log_bin = 1;"
      "ALTER TABLE p ADD a INT");
  EXPECT_EQ(source.replay().sweeps, Sweeps{"ddl m.p"});
}

TEST_P(Migrations, ThatAreLoggedInTwoPhasesCountOnceTheyCommit) {
  if (!mariadb()) return;
  create_tables();
  SourceFixture source(server(), {narrow, whole});
  const std::string two_phases = "SET binlog_alter_two_phase = 1;";
  EXPECT_THROW(sql(two_phases + "ALTER TABLE p DROP name, ADD UNIQUE (qty)"), Error);
  const std::set<std::string> keys = run({two_phases + "ALTER TABLE p ADD a INT FIRST"});
  EXPECT_EQ(source.replay(), (Seen{keys, only_whole}));
}

ON_BOTH_FLAVORS(Migrations);

}  // namespace
}  // namespace lockstep::test
