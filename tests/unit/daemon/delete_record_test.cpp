#include "daemon/delete_record.h"

#include <gtest/gtest.h>

namespace lockstep::daemon {
namespace {

class DeleteRecordTest : public testing::Test {
 protected:
  static TimePoint second(int number) { return TimePoint() + number * 1s; }

  /// A batch with one key. Offset 0 stands for an origin that is not known.
  void change(const rules::Key& key, uint64_t offset, int at) {
    change::Batch batch;
    batch.keys.add(key);
    if (offset != 0) batch.origins.add(0, 1, {name, name, offset});
    record.on_batch(batch, second(at));
  }
  void erase(const rules::Key& key, int at) { record.on_deleted({&key, 1}, second(at)); }

  uint64_t offset_behind(std::string_view key) const {
    return record.recall(key, 0).cause.value().change.value().offset;
  }

  std::shared_ptr<const std::string> name = std::make_shared<std::string>("shop.product");
  DeleteRecord record{second(0), {.deletes = 8, .cause_bytes = 4096}};
};

TEST_F(DeleteRecordTest, NamesTheChangeBeforeTheLastDeleteAndNotOneThatStillWaits) {
  change({"a"}, 10, 1);
  erase({"a"}, 2);
  change({"a"}, 20, 3);
  erase({"a"}, 4);
  erase({"a"}, 5);
  change({"a"}, 30, 6);
  EXPECT_EQ(offset_behind("a"), 20U);
  EXPECT_EQ(record.recall("a", 0).first, second(4));
  EXPECT_EQ(record.recall("a", 0).deleted, second(5));
  EXPECT_FALSE(record.recall("a", 1).deleted);
  EXPECT_FALSE(record.recall("b", 0).deleted);
}

TEST_F(DeleteRecordTest, AKeyWithoutAnOriginTakesNoNeighbours) {
  change::Batch batch;
  for (const char* key : {"a", "b", "c", "d"}) batch.keys.add({key});
  batch.origins.add(0, 1, {name, name, 10});
  batch.origins.add(2, 3, {name, name, 10});
  record.on_batch(batch, second(1));
  for (size_t i = 0; i < batch.keys.size(); ++i) {
    erase(batch.keys[i], 2);
    EXPECT_EQ(record.recall(batch.keys[i].name, 0).cause.value().change.has_value(), i % 2 == 0);
    EXPECT_EQ(batch.origins.of(i) != nullptr, i % 2 == 0);
  }
}

TEST_F(DeleteRecordTest, AMemberHasItsFamilysChange) {
  change({.name = "feed:*:user:1", .is_family = true}, 10, 1);
  change({.name = "feed:*:user:2", .is_family = true}, 20, 2);
  change({.name = "feed:*", .database = 1, .is_family = true}, 30, 2);
  erase({"feed:new:user:1"}, 3);
  EXPECT_EQ(offset_behind("feed:new:user:1"), 10U);
}

TEST_F(DeleteRecordTest, EveryByteOfAKeyAndItsDatabaseTellItFromOthers) {
  for (size_t size = 1; size <= 40; ++size) {
    const std::string key(size, 'a');
    erase({key}, 1);
    EXPECT_TRUE(record.recall(key, 0).deleted);
    EXPECT_FALSE(record.recall(key, 1).deleted);
    EXPECT_FALSE(record.recall(key + 'a', 0).deleted);
    for (size_t at = 0; at < size; ++at) {
      EXPECT_FALSE(record.recall(std::string(key).replace(at, 1, "b"), 0).deleted) << size;
    }
  }
}

TEST_F(DeleteRecordTest, ASweptKeyHasItsOwnSweepsReason) {
  change({"a"}, 10, 1);
  record.on_swept({"a"}, "DDL", second(2));
  record.on_swept({"b"}, "XA", second(2));
  record.on_swept({"c"}, "DDL", second(2));
  EXPECT_EQ(record.recall("a", 0).cause.value().sweep, "DDL");
  EXPECT_EQ(record.recall("b", 0).cause.value().sweep, "XA");
  EXPECT_EQ(record.recall("c", 0).cause.value().sweep, "DDL");
}

TEST_F(DeleteRecordTest, ForgetsTheOldestAndSaysFromWhenItKnows) {
  EXPECT_EQ(record.recall("key 1", 0).since, second(0));
  for (int i = 1; i <= 21; ++i) {
    const std::string key = "key " + std::to_string(i);
    change({key}, i, i);
    erase({key}, i);
  }
  EXPECT_EQ(record.recall("key 13", 0).since, second(14));
  EXPECT_FALSE(record.recall("key 13", 0).deleted);
  EXPECT_EQ(offset_behind("key 14"), 14U);
  change({std::string(3300, 'x')}, 22, 22);
  EXPECT_EQ(record.recall("key 14", 0).deleted, second(14));
  EXPECT_FALSE(record.recall("key 14", 0).cause);
  EXPECT_EQ(offset_behind("key 21"), 21U);
}

}  // namespace
}  // namespace lockstep::daemon
