#include <fstream>

#include "integration/sources/mysql/stream/shop.h"
#include "sources/mysql/client/server_state.h"
#include "support/proxy.h"

namespace lockstep::test {
namespace {

binlog::FilePosition log_end(const DatabaseServer& server) {
  mysql::Connection connection(root_at(server.address()));
  return mysql::read_log_end(connection);
}

std::string path_of(const DatabaseServer& server, const std::string& file) {
  return server.folder().file("data/" + file);
}

void overwrite(const DatabaseServer& server, const binlog::FilePosition& at,
               std::string_view bytes) {
  std::fstream file(path_of(server, at.file), std::ios::in | std::ios::out | std::ios::binary);
  ASSERT_TRUE(file.seekp(static_cast<std::streamoff>(at.offset)) << bytes << std::flush);
}

class Resume : public OnEachFlavor {
 protected:
  void SetUp() override {
    REQUIRE_SERVER(GetParam());
    server.emplace(GetParam());
    create_shop(*server);
    source.emplace(*server);
  }

  void expect_to_go_on_as_usual() {
    server->sql(touch_u1);
    EXPECT_EQ(source->replay(), u1_keys);
  }

  std::optional<DatabaseServer> server;
  std::optional<ShopSource> source;
};

TEST_P(Resume, ACleanRestartSweepsNothingAndACrashSweepsAll) {
  const change::Position first = source->position();
  source->start();
  server->sql("INSERT INTO shop.w VALUES (1)");
  server->restart();
  // The tables are opened in another order than before, so their ids are reused.
  server->sql(fmt::format("INSERT INTO shop.w VALUES (2); {}", touch_u1));
  EXPECT_EQ(source->drain(*server), (Seen{{"w:1", "w:2", "u:1", "org:10"}}));

  server->kill();
  server->start();
  EXPECT_EQ(source->drain(*server), Seen{.sweeps = all_swept("failover")});
  source->stop();
  expect_to_go_on_as_usual();

  EXPECT_TRUE(source->source().covers(first, source->position()));
  EXPECT_FALSE(source->source().covers(source->position(), first));
  source->rewind(first);
  EXPECT_EQ(source->replay(), (Seen{{"w:1", "w:2", "u:1", "org:10"}, all_swept("failover")}));
}

TEST(CommitTime, IsByOurClockWhenThePrimarysIsWrong) {
  REQUIRE_SERVER(Product::mariadb);
  const std::string turn_back = "SET timestamp = UNIX_TIMESTAMP() - 86400";
  const DatabaseServer server(Product::mariadb, {"--init-connect=" + turn_back});
  create_shop(server);
  ShopSource source(server);
  server.sql(fmt::format("{}; {}", turn_back, touch_u1));  // Root skips init_connect.
  ASSERT_EQ(source.replay(), u1_keys);
  EXPECT_LT(std::chrono::abs(WallClock::now() - source.batches().back().committed_at.value()), 1h);
}

TEST_P(Resume, ACommitIsNotDatedToTheStartOfItsSecond) {
  ShopSource source(*server);
  server->sql(fmt::format("SET timestamp = 1700000000.9; {}", touch_u1));
  ASSERT_EQ(source.replay(), u1_keys);
  EXPECT_GT(source.batches().back().committed_at.value(),
            WallClock::from_time_t(1700000000) + 500ms);
}

TEST_P(Resume, ACrashThatLostTheEndOfTheBinlogSweepsAll) {
  const binlog::FilePosition synced = log_end(*server);
  expect_to_go_on_as_usual();
  server->stop();
  std::filesystem::resize_file(path_of(*server, synced.file), synced.offset);
  server->start();
  EXPECT_EQ(source->replay(), Seen{.sweeps = all_swept("failover")});
  expect_to_go_on_as_usual();
}

TEST_P(Resume, APurgedOrResetBinlogSweepsAll) {
  server->sql(fmt::format("{}; FLUSH BINARY LOGS", touch_u1));
  // MariaDB keeps a file until its transactions are on disk.
  ASSERT_TRUE(eventually([&] {
    const std::string purge = fmt::format("PURGE BINARY LOGS TO '{}'", log_end(*server).file);
    return server->sql(purge + "; SHOW BINARY LOGS").find('\n') == std::string::npos;
  }));
  EXPECT_EQ(source->replay(), Seen{.sweeps = all_swept("purged")});
  expect_to_go_on_as_usual();

  const std::string reset = mariadb() ? "RESET MASTER" : "RESET BINARY LOGS AND GTIDS";
  server->sql(reset);
  EXPECT_EQ(source->replay(), Seen{.sweeps = all_swept("failover")});
  // Now the name and the offset fit, and only the file's age tells.
  server->sql("DO SLEEP(1.1);" + reset);
  EXPECT_EQ(source->replay(), Seen{.sweeps = all_swept("failover")});
  expect_to_go_on_as_usual();

  source->rewind("binlog/9 from a later version");
  EXPECT_EQ(source->replay(), Seen{.sweeps = all_swept("start")});
}

TEST_P(Resume, ABinlogThatIsResetUnderARunningStreamSweepsAll) {
  source->start();
  server->sql(fmt::format("FLUSH BINARY LOGS; {}", touch_u1));
  EXPECT_EQ(source->drain(*server), u1_keys);
  // The new file has another name; then the same and is shorter; then the same and is longer.
  for (const std::string& then : {std::string("DO 0"), std::string("DO 0"), insert_many(10)}) {
    server->sql(fmt::format("DO SLEEP(1.1); {}; {}",
                            mariadb() ? "RESET MASTER" : "RESET BINARY LOGS AND GTIDS", then));
    ASSERT_TRUE(eventually([&] { return source->peek().sweeps.size() >= shop_rules().size(); }));
    let_it_run(*source);
    source->take();
    server->sql(touch_u1);
    EXPECT_EQ(source->drain(*server), u1_keys);
  }
}

TEST_P(Resume, AnEventOfAnUnknownTypeSweepsAll) {
  server->sql("SET GLOBAL binlog_checksum = NONE");
  expect_to_go_on_as_usual();
  server->sql(touch_u1);
  binlog::FilePosition commit_type = log_end(*server);
  commit_type.offset -= 23;  // The commit event has 27 bytes, and its type follows a timestamp.
  overwrite(*server, commit_type, "\x64");
  EXPECT_EQ(source->replay().sweeps, all_swept("bad_event"));
  expect_to_go_on_as_usual();

  // The server itself admits that it lost a change, which it could neither undo nor log.
  server->sql(
      "CREATE TABLE shop.flat (t LONGTEXT) ENGINE = MyISAM;"
      "SET GLOBAL binlog_stmt_cache_size = 4096, GLOBAL max_binlog_stmt_cache_size = 4096");
  EXPECT_THROW(server->sql("INSERT INTO shop.flat VALUES (REPEAT('x', 50000))"), Error);
  EXPECT_EQ(source->replay(), Seen{.sweeps = all_swept("bad_event")});
  expect_to_go_on_as_usual();
}

TEST_P(Resume, ACorruptEventSweepsAllAndTheStreamGoesOn) {
  server->sql(touch_u1);
  binlog::FilePosition in_row = log_end(*server);
  in_row.offset -= 40;  // Before the commit event.
  overwrite(*server, in_row, "junk");
  server->sql("INSERT INTO shop.w VALUES (1)");
  EXPECT_EQ(source->replay(), (Seen{{"w:1"}, all_swept("bad_event")}));

  // With a bad length, not even the server can find the next event.
  binlog::FilePosition length = log_end(*server);
  length.offset += 9;
  server->sql(touch_u1);
  overwrite(*server, length, "\xff\xff\xff\x7f");
  EXPECT_EQ(source->replay(), Seen{.sweeps = all_swept("bad_event")});
  expect_to_go_on_as_usual();
}

TEST_P(Resume, CompressionTagsAndNoChecksumsGiveTheKeysAcrossARestart) {
  const std::string unusual =
      mariadb() ? "SET GLOBAL log_bin_compress = 1, GLOBAL log_bin_compress_min_len = 10,"
                  " SESSION gtid_domain_id = 5"
                : "SET binlog_transaction_compression = 1, gtid_next = 'AUTOMATIC:batch'";
  server->sql(fmt::format("{}; {}; SET GLOBAL binlog_checksum = NONE", unusual, touch_u1));
  EXPECT_EQ(source->replay(), u1_keys);
  EXPECT_THAT(source->position(), testing::HasSubstr(mariadb() ? "5-" : ":batch:1"));
  server->sql(unusual + "; INSERT INTO shop.w VALUES (1)");
  server->restart();
  server->sql(unusual + "; INSERT INTO shop.w VALUES (2); TRUNCATE TABLE shop.u");
  EXPECT_EQ(source->replay(), (Seen{{"w:1", "w:2"}, {"ddl shop.u"}}));
}

TEST_P(Resume, ALinkCutInsideATransactionOrGoneSilentLosesNoKey) {
  lab::Proxy proxy(server->port());
  mysql::Options options = follower_at(proxy.address());
  options.timeout = 2s;
  SourceFixture distant({options}, shop_rules());
  distant.start();
  let_it_run(distant);
  proxy.cut_after(20'000);
  server->sql(insert_many(100));
  const Seen seen = distant.drain(*server);
  EXPECT_FALSE(proxy.cut_pending());
  EXPECT_EQ(seen.keys.size(), 10'000);
  EXPECT_THAT(seen.sweeps, testing::IsEmpty());

  proxy.silence_open_links();
  server->sql(touch_u1);
  EXPECT_EQ(distant.drain(*server), u1_keys);
}

ON_BOTH_FLAVORS(Resume);

}  // namespace
}  // namespace lockstep::test
