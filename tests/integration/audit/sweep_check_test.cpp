// Sweeps of rules that have a select.

#include "cache/entry.h"
#include "integration/audit/fixture.h"

namespace lockstep::test {
namespace {

class SweepOfASelect : public AtEachLevel {
 protected:
  /// Starts the daemon on 100 keys, of which only v:7 is wrong.
  std::unique_ptr<Program> start(const std::string& condition = "") {
    store.add_v_rule(level, condition);
    store.sync_settings = "second_delete = 0\naudits_per_second = 0";
    auto daemon = store.settled_sync(redis);
    store.warm();
    store.unlogged("UPDATE u SET v = 1 WHERE id = 7");
    return daemon;
  }

  void write_as_statement() const {
    store.sql("SET binlog_format = STATEMENT; UPDATE u SET v = 2 WHERE id = 8");
  }

  [[nodiscard]] size_t keys_left() { return store.run({"KEYS", "v:*"}).elements.size(); }
};

TEST_P(SweepOfASelect, DeletesOnlyWhatIsNotRight) {
  const auto daemon = start();
  store.run({"SET", "v:9", {"ls1 lease 0123456789abcdef\n"}});
  write_as_statement();
  daemon->wait_for_log("sweep finished, 3 keys deleted; 97 times a key was right");
  for (const char* key : {"v:7", "v:8", "v:9"}) EXPECT_FALSE(store.has(key)) << key;
  EXPECT_EQ(keys_left(), 97);

  EXPECT_EQ(store.command({"sweep", "start"}).status, 0);
  daemon->wait_for_log("sweep finished", 2);
  EXPECT_EQ(keys_left(), 0);
}

// The row may have changed and changed back, as in a reload of the table, while a reader loaded it.
TEST_P(SweepOfASelect, DeletesAnEntryThatAReaderMayBeRefreshing) {
  const auto daemon = start();
  const std::string stored = store.run({"GET", "v:9"}).text;
  if (auto entry = cache::decode_entry(stored)) {
    entry->header.refresh_at = int64_t{1} << 42;
    store.run({"SET", "v:9", {cache::encode_entry(entry->header, entry->payload)}});
  }
  write_as_statement();
  daemon->wait_for_log("sweep finished");
  EXPECT_EQ(store.has("v:9"), !cache::decode_entry(stored));
  EXPECT_TRUE(store.has("v:10"));
}

TEST_P(SweepOfASelect, DeletesAllIfEachKeyWouldTakeAQuery) {
  const auto daemon = start(" LIMIT 1");
  write_as_statement();
  daemon->wait_for_log("sweep finished");
  EXPECT_EQ(keys_left(), 0);
}

TEST_P(SweepOfASelect, DeletesAllIfTheSelectFails) {
  const auto daemon = start();
  store.sql("ALTER TABLE u DROP COLUMN v");
  daemon->wait_for_log("cannot compare keys");
  EXPECT_TRUE(eventually([&] { return keys_left() == 0; }));
}

INSTANTIATE_TEST_SUITE_P(At, SweepOfASelect, both_levels, level_name);

TEST_F(OnOneRedis, ASweepTellsHowFarItHasGot) {
  store.more += "[sweep]\ndeletes_per_second = 100\n";
  store.sync_settings = "second_delete = 0";
  redis.cli({"EVAL", "for i = 1, 5000 do redis.call('SET', 'u:' .. i, 1) end", "0"});
  const auto daemon = store.sync({});
  Json progress;
  ASSERT_TRUE(eventually([&] {
    progress = store.command({"sweep", "status", "--json"})
                   .json()
                   .at("shards")
                   .array()
                   .at(0)
                   .at("progress");
    return progress != Json() && progress.at("seconds_left") != Json();
  }));
  EXPECT_NEAR(progress.at("total").integer(), 5000, 5);
  EXPECT_THAT(store.command({"sweep", "status"}).out, HasSubstr(" keys seen, about "));
  EXPECT_THAT(store.command({"status"}).out, HasSubstr("sweep running ("));
}

}  // namespace
}  // namespace lockstep::test
