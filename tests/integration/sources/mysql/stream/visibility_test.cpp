#include <future>

#include "integration/sources/mysql/stream/shop.h"
#include "sources/mysql/client/connection.h"
#include "support/proxy.h"

namespace lockstep::test {
namespace {

/// A commit that is in the binlog but cannot be read, because semi-sync waits for a replica.
class HeldCommit {
 public:
  HeldCommit(const DatabaseServer& server, std::string_view sql) : server_(server) {
    if (!server.is_mariadb()) {
      server.sql("INSTALL PLUGIN rpl_semi_sync_master SONAME 'semisync_master.so'");
    }
    server.sql(
        "SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC,"
        " GLOBAL rpl_semi_sync_master_timeout = 600000, GLOBAL rpl_semi_sync_master_enabled = 1");
    writer_ = std::async(std::launch::async, [&server, sql] { server.sql(sql); });
    EXPECT_TRUE(eventually([&] {
      return server.sql("SHOW STATUS LIKE 'Rpl_semi_sync_master_wait_sessions'").ends_with("\t1");
    }));
  }

  ~HeldCommit() { server_.sql("SET GLOBAL rpl_semi_sync_master_enabled = 0"); }

 private:
  const DatabaseServer& server_;
  std::future<void> writer_;
};

class Visibility : public OnEachFlavor {
 protected:
  static void expect_keys_only_after_release(const DatabaseServer& server, SourceFixture& source,
                                             std::string_view commit) {
    TimePoint released_at;
    {
      const HeldCommit held(server, commit);
      let_it_run(source);
      EXPECT_EQ(server.sql("SELECT v FROM shop.u WHERE id = 1"), "0");
      EXPECT_EQ(source.peek(), Seen{});
      released_at = Clock::now();
    }
    EXPECT_EQ(source.drain(server), u1_keys);
    EXPECT_GT(source.batches().at(0).visible_at, released_at);
  }

  static constexpr std::string_view prepare_u1 =
      "XA START 'x', 'y', 7; UPDATE shop.u SET v = 1 WHERE id = 1; XA END 'x', 'y', 7;"
      "XA PREPARE 'x', 'y', 7";
  static constexpr std::string_view commit_u1 = "XA COMMIT 'x', 'y', 7";

  // MariaDB frees a prepared transaction only a moment after its client has gone.
  static void prepare(const DatabaseServer& server, std::string_view sql = prepare_u1) {
    const std::string id = server.sql(fmt::format("SELECT CONNECTION_ID(); {}", sql));
    ASSERT_TRUE(eventually([&] {
      return server.sql("SELECT id FROM information_schema.processlist WHERE id = " + id).empty();
    }));
  }
};

TEST_P(Visibility, KeysWaitForACommitThatSemiSyncHolds) {
  const DatabaseServer server(GetParam());
  create_shop(server);
  ShopSource source(server);
  source.start();
  expect_keys_only_after_release(server, source, touch_u1);
}

TEST_P(Visibility, KeysWaitForAHeldCommitThatFillsTheBinlogFile) {
  const DatabaseServer server(GetParam());
  create_shop(server);
  server.sql("CREATE TABLE shop.filler (t TEXT); SET GLOBAL max_binlog_size = 8192");
  ShopSource source(server);
  source.start();
  expect_keys_only_after_release(server, source,
                                 "BEGIN; UPDATE shop.u SET v = 1 WHERE id = 1;"
                                 "INSERT INTO shop.filler VALUES (REPEAT('x', 9000)); COMMIT");
}

TEST_P(Visibility, ThePresentIsNeverPastAHeldCommit) {
  const DatabaseServer server(GetParam());
  create_shop(server);
  std::future<std::string> value_at_open;
  {
    const HeldCommit held(server, touch_u1);
    value_at_open = std::async(std::launch::async, [&] {
      const ShopSource source(server);
      return server.sql("SELECT v FROM shop.u WHERE id = 1");
    });
    EXPECT_EQ(value_at_open.wait_for(700ms), std::future_status::timeout);
  }
  EXPECT_EQ(value_at_open.get(), "1");
}

TEST_P(Visibility, XaKeysWaitForTheCommitAndOutliveACutLink) {
  const DatabaseServer server(GetParam());
  create_shop(server);
  lab::Proxy proxy(server.port());
  ShopSource source(proxy.address());
  source.start();
  prepare(server);
  EXPECT_EQ(source.drain(server), Seen{});
  proxy.cut();
  expect_keys_only_after_release(server, source, commit_u1);
}

TEST_P(Visibility, AnXaPrepareFromBeforeTheStreamIsLookedUp) {
  const DatabaseServer& server = shared_database(GetParam());
  create_shop(server);
  server.sql("CREATE TABLE shop.other (t LONGTEXT)");
  const auto on_other = [](std::string_view name, int bytes) {
    return fmt::format(
        "XA START {0}; INSERT INTO shop.other VALUES (REPEAT('x', {1})); XA END {0}; XA PREPARE "
        "{0}",
        name, bytes);
  };
  // The name has been used before, and the PREPARE that counts is two files back.
  server.sql(fmt::format("{}; {}", on_other("'x', 'y', 7", 1), commit_u1));
  prepare(server);
  server.sql("FLUSH BINARY LOGS");
  prepare(server, on_other("'large'", 5'000'000));
  server.sql("FLUSH BINARY LOGS");
  ShopSource source(server);
  const change::Position before = source.position();
  source.start();
  server.sql("XA COMMIT 'large'");
  EXPECT_EQ(source.drain(server), Seen{});
  server.sql(fmt::format("{}; {}; {}", commit_u1, on_other("'x', 'y', 7", 1), commit_u1));
  EXPECT_EQ(source.drain(server), u1_keys);
  source.stop();
  source.rewind(before);
  EXPECT_EQ(source.replay(), u1_keys);

  // Its rows may no longer fit the table.
  server.sql("ALTER TABLE shop.u ADD first_of_all INT FIRST");
  source.rewind(before);
  EXPECT_THAT(source.replay().sweeps, testing::Contains("ddl shop.u"));
}

TEST_P(Visibility, AnXaCommitWhosePrepareWasPurgedSweeps) {
  const DatabaseServer server(GetParam());
  create_shop(server);
  prepare(server);
  server.sql("FLUSH BINARY LOGS");
  // MariaDB keeps a file until its transactions are on disk.
  ASSERT_TRUE(eventually([&] {
    return server.sql("PURGE BINARY LOGS TO 'binlog.000002'; SHOW BINARY LOGS")
        .starts_with("binlog.000002");
  }));
  ShopSource source(server);
  server.sql(commit_u1);
  EXPECT_EQ(source.replay(), Seen{.sweeps = all_swept("xa")});
}

TEST_P(Visibility, TheSecondDeleteWaitsForReadReplicasUpToTheCap) {
  const DatabaseServer server(GetParam());
  const DatabaseServer replica(GetParam());
  create_shop(server);
  replicate(server, replica);
  wait_for_replica(server, replica);
  replica.sql("STOP REPLICA");
  SourceFixture patient({follower_at(server.address()), {follower_at(replica.address())}, 1h},
                        shop_rules());
  SourceFixture capped({follower_at(server.address()), {follower_at(replica.address())}, 300ms},
                       shop_rules());
  server.sql(touch_u1);
  EXPECT_EQ(patient.replay(), u1_keys);
  EXPECT_EQ(capped.replay(), u1_keys);
  const change::Batch waiting = patient.batches().at(0);
  const change::Batch given_up = capped.batches().at(0);

  ASSERT_TRUE(eventually([&] { return given_up.replicated_at->load() != TimePoint::max(); }));
  EXPECT_GE(given_up.replicated_at->load(), given_up.visible_at + 300ms);
  EXPECT_EQ(waiting.replicated_at->load(), TimePoint::max());

  replica.sql("START REPLICA");
  ASSERT_TRUE(eventually([&] { return waiting.replicated_at->load() != TimePoint::max(); }));
  EXPECT_EQ(replica.sql("SELECT v FROM shop.u WHERE id = 1"), "1");
}

ON_BOTH_FLAVORS(Visibility);

}  // namespace
}  // namespace lockstep::test
