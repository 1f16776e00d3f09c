#include "integration/sources/mysql/stream/shop.h"
#include "sources/mysql/cascades/totals.h"
#include "support/proxy.h"

namespace lockstep::test {
namespace {

using Rules = std::vector<rules::RuleSpec>;

constexpr std::string_view family =
    "CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2), (3), (4);"
    "CREATE TABLE child (id INT PRIMARY KEY, parent INT, note INT,"
    " FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);"
    "INSERT INTO child VALUES (10, 1, 0), (11, 1, 0), (20, 2, 0)";
const rules::RuleSpec child_rule{.table = "shop.child", .keys = {"c:${id}"}};
const rules::RuleSpec w_rule{.table = "shop.w", .keys = {"w:${id}"}};
const Seen children_of_1{{"c:10", "c:11"}};
const Seen child_swept{.sweeps = {"cascade shop.child"}};

class Cascades : public OnEachFlavor {
 protected:
  static DatabaseServer& server() { return shared_database(GetParam()); }
  static void sql(std::string_view statements) {
    server().sql(fmt::format("USE shop; {}", statements));
  }
  static stream::BinlogSourceOptions account() { return {follower_at(server().address())}; }

  SourceFixture& follow(std::string_view schema, Rules rules,
                        stream::BinlogSourceOptions options = account()) {
    source_.reset();
    create_shop(server());
    sql(schema);
    source_.emplace(std::move(options), std::move(rules));
    source_->start();
    return *source_;
  }

  Seen after(std::string_view statements) {
    sql(statements);
    return source_->drain(server());
  }

  /// Returns once a snapshot serves again.
  void await_snapshot() {
    ASSERT_TRUE(eventually([&] {
      return after("INSERT INTO parent VALUES (99); DELETE FROM parent WHERE id = 99") == Seen();
    }));
  }

 private:
  std::optional<SourceFixture> source_;
};

TEST_P(Cascades, DeleteJustTheChildrensKeysAndAreCounted) {
  follow(family, {child_rule});
  const cascades::Totals before = cascades::totals();
  EXPECT_EQ(after("DELETE FROM parent WHERE id = 3"), Seen());
  EXPECT_EQ(after("DELETE FROM parent WHERE id IN (1, 4)"), children_of_1);
  EXPECT_EQ(cascades::totals().resolved, before.resolved + 3);
  EXPECT_EQ(cascades::totals().swept, before.swept);
}

// Each child's own change has the old parent's key at most, so only the cascade names the new one.
TEST_P(Cascades, FindChildrenThatCameOrMovedJustBefore) {
  follow(family, {{.table = "shop.child", .keys = {"c:${id}:${parent}"}}});
  EXPECT_EQ(after("BEGIN; INSERT INTO child VALUES (30, 3, 0); UPDATE parent SET id = 5 WHERE id = "
                  "3; UPDATE parent SET id = 6 WHERE id = 5; COMMIT"),
            (Seen{{"c:30:3", "c:30:5", "c:30:6"}}));
  EXPECT_EQ(after("UPDATE child SET parent = 4 WHERE id = 20; UPDATE parent SET id = 7 WHERE id = "
                  "4"),
            (Seen{{"c:20:2", "c:20:4", "c:20:7"}}));
  EXPECT_EQ(after("XA START 'a'; INSERT INTO child VALUES (40, 2, 0); XA END 'a'; XA PREPARE 'a'"),
            Seen());
  const Seen seen = after("XA COMMIT 'a'; UPDATE parent SET id = 8 WHERE id = 2");
  // A commit that MariaDB is slow to make visible voids the snapshot.
  EXPECT_TRUE(seen.keys.contains("c:40:8") || (mariadb() && seen.sweeps == child_swept.sweeps));
}

TEST_P(Cascades, MissNoChildWhileWritersRaceTheSnapshots) {
  follow(family, {{.table = "shop.child", .keys = {"c:${id}:${parent}"}}});
  constexpr int each = 50;
  Seen expected;
  std::vector<std::jthread> writers;
  for (int first = 1000; first < 1000 + (4 * each); first += each) {
    for (int id = first; id < first + each; ++id) {
      for (const int parent : {id, -id, id + 1000}) {
        expected.keys.insert(fmt::format("c:{}:{}", id, parent));
      }
    }
    writers.emplace_back([first] {
      mysql::Connection writer(root_at(server().address()));
      for (int id = first; id < first + each; ++id) {
        writer.query(fmt::format("INSERT INTO shop.parent VALUES ({})", id));
        writer.query(fmt::format("INSERT INTO shop.child VALUES ({0}, {0}, 0)", id));
        writer.query(fmt::format("UPDATE shop.parent SET id = -id WHERE id = {}", id));
        writer.query(fmt::format("UPDATE shop.parent SET id = 1000 - id WHERE id = {}", -id));
      }
    });
  }
  writers.clear();
  EXPECT_EQ(after("DO 0"), expected);
}

// Without GTIDs, which is MySQL's default, no barrier waits for a commit that is already logged.
TEST_P(Cascades, FindAChildWhoseCommitWasUnderWayWhenTheSnapshotOpened) {
  if (mariadb()) return;
  const DatabaseServer plain(GetParam(), {"--gtid-mode=OFF", "--sync-binlog=1"});
  create_shop(plain);
  plain.sql(fmt::format("USE shop; {}", family));
  SourceFixture source(plain, {{.table = "shop.child", .keys = {"c:${id}:${parent}"}}});
  source.start();
  mysql::Connection writer(root_at(plain.address()));
  // The delay is as long as a snapshot lasts, so the next one opens during it.
  for (const char* statement :
       {"SET GLOBAL binlog_group_commit_sync_delay = 1000000",
        "INSERT INTO shop.child VALUES (30, 3, 0)", "SET GLOBAL binlog_group_commit_sync_delay = 0",
        "UPDATE shop.parent SET id = 5 WHERE id = 3"}) {
    writer.query(statement);
  }
  const Seen seen = source.drain(plain);
  EXPECT_TRUE(seen.keys.contains("c:30:5") || seen.sweeps == child_swept.sweeps);
}

TEST_P(Cascades, OfAnXaTransactionWaitForItsCommit) {
  follow(family, {child_rule});
  const auto prepare = [](int id) {
    return fmt::format(
        "XA START 'a'; DELETE FROM parent WHERE id = {}; XA END 'a'; XA PREPARE 'a';", id);
  };
  EXPECT_EQ(after(prepare(2) + "XA ROLLBACK 'a'"), Seen());
  EXPECT_EQ(after("XA START 'a'; DELETE FROM parent WHERE id = 2; XA END 'a';"
                  "XA COMMIT 'a' ONE PHASE"),
            Seen{{"c:20"}});
  EXPECT_EQ(after(prepare(1)), Seen());
  const Seen seen = after("XA COMMIT 'a'");
  EXPECT_TRUE(seen == children_of_1 || (mariadb() && seen == child_swept));
}

TEST_P(Cascades, GoThroughCyclesCompositeKeysAndTablesWithNoRule) {
  follow(
      "CREATE TABLE node (id INT PRIMARY KEY, up INT,"
      " FOREIGN KEY (up) REFERENCES node (id) ON DELETE CASCADE);"
      "INSERT INTO node VALUES (1, NULL), (2, 1), (3, 2), (4, NULL);"
      "UPDATE node SET up = 3 WHERE id = 1;"
      "CREATE TABLE box (node INT, name VARCHAR(9) COLLATE utf8mb4_general_ci,"
      " PRIMARY KEY (node, name), FOREIGN KEY (node) REFERENCES node (id) ON DELETE CASCADE);"
      "INSERT INTO box VALUES (3, 'Zoé'), (4, 'it''s'), (4, 'b');"
      "CREATE TABLE item (id INT PRIMARY KEY, node INT, box VARCHAR(9) COLLATE utf8mb4_general_ci,"
      " FOREIGN KEY (node, box) REFERENCES box (node, name) ON DELETE SET NULL ON UPDATE CASCADE);"
      "INSERT INTO item VALUES (1, 3, 'zoe'), (2, 4, 'IT''S'), (3, 4, 'b')",
      {{.table = "shop.item", .keys = {"i:${id}:${box|null('-')}"}},
       {.table = "shop.item", .keys = {"never:${id}"}, .columns = {"id"}}});
  EXPECT_EQ(after("DELETE FROM node WHERE id = 1"), (Seen{{"i:1:zoe", "i:1:-"}}));
  EXPECT_EQ(after("UPDATE box SET name = 'c' WHERE name = 'it''s'"), (Seen{{"i:2:IT'S", "i:2:c"}}));
}

TEST_P(Cascades, SpellEachTypeAsTheBinlogDoes) {
  const std::vector<std::pair<const char*, const char*>> types{
      {"BIGINT UNSIGNED", "18446744073709551615"},
      {"INT(5) ZEROFILL", "7"},
      {"DECIMAL(6, 2)", "-1.5"},
      {"BINARY(4)", "X'00FF27'"},
      {"CHAR(5) CHARSET latin1", "'é\\\\'"},
      {"BIT(9)", "257"},
      {"DATETIME(3)", "'2020-02-03 04:05:06.7'"},
      {"TIMESTAMP", "'2020-02-03 04:05:06'"},
      {"ENUM('2', '1')", "'1'"},
      {"YEAR", "1999"}};
  std::string schema = "SET NAMES utf8mb4;";
  std::string inserts = schema;
  std::string deletes;
  for (size_t i = 0; i < types.size(); ++i) {
    schema += fmt::format(
        "CREATE TABLE p{0} (k {1} PRIMARY KEY); CREATE TABLE c{0} (id INT PRIMARY KEY, k {1}, doc "
        "JSON, FOREIGN KEY (k) REFERENCES p{0} (k) ON DELETE CASCADE);",
        i, types[i].first);
    inserts += fmt::format(
        R"(INSERT INTO p{0} VALUES ({1}); INSERT INTO c{0} VALUES ({0}, {1}, '{{"a": "x y"}}');)",
        i, types[i].second);
    deletes += fmt::format("DELETE FROM p{};", i);
  }
  const Rules rules{{.table = "shop.c*", .keys = {"c:${id}:${k}:${doc|json('$.a')}"}}};
  follow(schema, rules);
  const Seen logged = after(inserts);
  ASSERT_EQ(logged.keys.size(), types.size());
  follow(schema + inserts, rules);
  EXPECT_EQ(after(deletes), logged);
}

TEST_P(Cascades, NeedNoSnapshotIfTheParentTellsTheKeys) {
  SourceFixture& source =
      follow(family, {{.table = "shop.child", .keys = {"of:${parent}", "all"}}});
  EXPECT_EQ(after("UPDATE parent SET id = 5 WHERE id = 1"), (Seen{{"of:1", "of:5", "all"}}));
  EXPECT_TRUE(eventually([] { return open_snapshots(server()) == 0; }));
  source.stop();
  sql("DELETE FROM parent WHERE id = 2");
  EXPECT_EQ(source.replay(), (Seen{{"of:2", "all"}}));
}

TEST_P(Cascades, SweepOnlyWhatTheParentDoesNotTellIfSwitchedOffOrTooLarge) {
  const Rules rules{child_rule, {.table = "shop.chil?", .keys = {"of:${parent}"}}};
  stream::BinlogSourceOptions off = account();
  off.max_snapshot_age = 0s;
  follow(family, rules, off);
  const cascades::Totals before = cascades::totals();
  EXPECT_EQ(after("DELETE FROM parent WHERE id = 1"), (Seen{{"of:1"}, child_swept.sweeps}));
  EXPECT_EQ(cascades::totals().swept, before.swept + 1);
  EXPECT_TRUE(eventually([] { return open_snapshots(server()) == 0; }));

  stream::BinlogSourceOptions narrow = account();
  narrow.max_fan_out = 1;
  follow(family, rules, narrow);
  EXPECT_EQ(after("DELETE FROM parent WHERE id = 1"), (Seen{{"of:1"}, child_swept.sweeps}));
  EXPECT_EQ(after("DELETE FROM parent WHERE id = 2"), (Seen{{"of:2", "c:20"}}));
}

TEST_P(Cascades, AreRememberedForAReplayAndASecondReading) {
  SourceFixture& source = follow(family, {child_rule});
  const change::Position before = source.position();
  ASSERT_EQ(after("DELETE FROM parent WHERE id = 1"), children_of_1);
  const auto read_again = [&](const auto& how) {
    Seen seen;
    how([&](const change::Batch& batch) {
      for (size_t i = 0; i < batch.keys.size(); ++i) seen.keys.emplace(batch.keys[i].name);
      for (const change::SweepRequest& sweep : batch.sweeps) seen.sweeps.insert(sweep.reason);
    });
    return seen;
  };
  EXPECT_EQ(read_again([&](const change::Sink& sink) {
              source.source().reread(before, source.position(), sink, {});
            }),
            children_of_1);
  sql("DELETE FROM parent WHERE id = 2");  // The replay may come to it before the live stream.
  EXPECT_EQ(read_again([&](const change::Sink& sink) { source.source().replay(before, sink, {}); }),
            (Seen{{"c:10", "c:11", "c:20"}}));
}

TEST_P(Cascades, HoldThePositionButNoDirectDeleteWhileALookupWaits) {
  SourceFixture& source = follow(family, {child_rule, w_rule});
  mysql::Connection locker(root_at(server().address()));
  locker.query("USE shop");
  locker.query("LOCK TABLES parent WRITE, child WRITE, w WRITE");
  locker.query("DELETE FROM parent WHERE id = 1");
  locker.query("INSERT INTO w VALUES (1)");
  // The lookup gives up after a second.
  EXPECT_EQ(source.drain(server()), (Seen{{"w:1"}, child_swept.sweeps}));
  const std::vector<change::Batch> batches = source.batches();
  ASSERT_EQ(batches.size(), 2U);
  EXPECT_TRUE(batches[0].sweeps.empty());
  locker.query("UNLOCK TABLES");
  EXPECT_EQ(after("DELETE FROM parent WHERE id = 2"), Seen{{"c:20"}});
}

TEST_P(Cascades, LeaveNoLockBehindAndGoOnAfterAMigration) {
  follow(family, {child_rule});
  ASSERT_EQ(after("DELETE FROM parent WHERE id = 1"), children_of_1);
  after("SET lock_wait_timeout = 0; ALTER TABLE child FORCE, ALGORITHM = COPY");
  await_snapshot();
  EXPECT_EQ(after("DELETE FROM parent WHERE id = 2"), Seen{{"c:20"}});
}

TEST_P(Cascades, SweepOnceItIsKnownThatTheyWentByAnotherForeignKey) {
  SourceFixture& source = follow(family, {{.table = "shop.child", .keys = {"of:${parent}"}}});
  mysql::Connection locker(root_at(server().address()));
  locker.query("USE shop");
  locker.query("UPDATE child SET note = 3");
  source.stop();
  locker.query(
      "ALTER TABLE child DROP FOREIGN KEY child_ibfk_1,"
      " ADD CONSTRAINT other FOREIGN KEY (note) REFERENCES parent (id) ON DELETE CASCADE");
  locker.query("DELETE FROM parent WHERE id = 3");
  // As a dump does. Until UNLOCK TABLES, the child's definition cannot be read.
  locker.query("LOCK TABLES child WRITE");
  locker.query("ALTER TABLE child DISABLE KEYS");
  source.start();
  ASSERT_TRUE(eventually([&] { return source.peek().keys.contains("of:3"); }));
  locker.query("UNLOCK TABLES");
  EXPECT_THAT(source.drain(server()).sweeps, testing::Contains("cascade shop.child"));
}

TEST_P(Cascades, WorkWhateverTheServersIsolationLevel) {
  server().sql("SET GLOBAL TRANSACTION ISOLATION LEVEL READ COMMITTED");
  follow(family, {child_rule});
  EXPECT_EQ(after("DELETE FROM parent WHERE id = 1"), children_of_1);
  server().sql("SET GLOBAL TRANSACTION ISOLATION LEVEL REPEATABLE READ");
}

TEST_P(Cascades, SweepWhileCutOffAndThenRecover) {
  lab::Proxy proxy(server().address().port);
  follow(family, {child_rule}, {follower_at(proxy.address())});
  proxy.refuse();
  sql("DELETE FROM parent WHERE id = 1");
  proxy.restore();
  EXPECT_EQ(after("DO 0"), child_swept);
  await_snapshot();
  EXPECT_EQ(after("DELETE FROM parent WHERE id = 2"), Seen{{"c:20"}});
}

/// Follows a source whose sink can be made to block, as a slow lane's does.
class SlowSink {
 public:
  explicit SlowSink(SourceFixture& source)
      : follower_([this, &source, from = source.position()](const std::stop_token& stop) {
          source.source().follow(from, [this](const change::Batch& batch) { take(batch); }, stop);
        }) {}

  /// Returns once the stream is blocked.
  std::unique_lock<std::mutex> block() {
    std::unique_lock lock(gate_);
    EXPECT_TRUE(eventually([&] { return waiting_.load(); }));
    return lock;
  }

  Seen await_something() {
    Seen seen;
    EXPECT_TRUE(eventually([&] {
      const std::scoped_lock lock(gate_);
      seen = seen_;
      return seen != Seen();
    }));
    return seen;
  }

 private:
  void take(const change::Batch& batch) {
    waiting_ = true;
    const std::scoped_lock lock(gate_);
    waiting_ = false;
    for (size_t i = 0; i < batch.keys.size(); ++i) seen_.keys.emplace(batch.keys[i].name);
    if (!batch.sweeps.empty()) seen_.sweeps = child_swept.sweeps;
  }

  std::mutex gate_;
  std::atomic<bool> waiting_ = false;
  Seen seen_;
  std::jthread follower_;
};

TEST_P(Cascades, AreExactForAStreamThatLagsUntilItsSnapshotIsTooOld) {
  create_shop(server());
  sql(family);
  {
    SourceFixture source(account(), {child_rule});
    SlowSink sink(source);
    auto gate = sink.block();
    sql("DELETE FROM parent WHERE id = 1; DO SLEEP(1.2)");  // Past a renewal.
    gate.unlock();
    EXPECT_EQ(sink.await_something(), children_of_1);
  }
  stream::BinlogSourceOptions impatient = account();
  impatient.max_snapshot_age = 200ms;
  SourceFixture source(impatient, {child_rule});
  SlowSink sink(source);
  auto gate = sink.block();
  sql("DELETE FROM parent WHERE id = 2");
  const uint64_t opened = cascades::totals().snapshots;
  EXPECT_TRUE(eventually([&] { return cascades::totals().snapshots >= opened + 3; }));
  gate.unlock();
  EXPECT_EQ(sink.await_something(), child_swept);
}

ON_BOTH_FLAVORS(Cascades);

}  // namespace
}  // namespace lockstep::test
