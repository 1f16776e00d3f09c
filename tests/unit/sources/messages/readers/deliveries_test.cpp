#include "sources/messages/readers/deliveries.h"

#include <gtest/gtest.h>

#include "unit/sources/messages/readers/seen.h"

namespace lockstep::messages {
namespace {

class DeliveriesTest : public testing::Test {
 protected:
  DeliveriesTest() {
    deliveries.start_run("run");
    deliveries.start_connection();
    start = deliveries.mark();
  }

  change::Position take(uint64_t tag, std::string_view key = "k", rules::RuleIndex rule = 0) {
    change::Batch batch;
    batch.keys.add({.name = key, .rule = rule});
    deliveries.add(batch, tag);
    return deliveries.mark();
  }

  std::optional<uint64_t> finish(const std::vector<change::Position>& all) {
    deliveries.finish(all);
    return deliveries.take_acknowledgement();
  }

  std::string replay(const change::Position& from) {
    Seen seen;
    deliveries.replay(from, seen.sink(), {});
    EXPECT_EQ(seen.position, deliveries.mark());
    return seen.work;
  }

  std::string reread(const change::Position& from, const change::Position& until) {
    Seen seen;
    deliveries.reread(from, until, seen.sink(), {});
    return seen.work;
  }

  Deliveries deliveries{{0, 1}, 10'000};
  change::Position start;
};

TEST_F(DeliveriesTest, OnlyWhatEveryShardHasFinishedIsAcknowledged) {
  const change::Position early = take(3);
  const change::Position late = take(7);
  EXPECT_EQ(finish({}), std::nullopt);
  EXPECT_EQ(finish({late, "rabbitmq/1 another-run 9"}), std::nullopt);
  EXPECT_EQ(finish({late, early}), 3);
  EXPECT_EQ(deliveries.unacknowledged(), 4);
  EXPECT_EQ(finish({late, early}), std::nullopt);
  EXPECT_EQ(finish({late, late}), 7);
}

TEST_F(DeliveriesTest, TagsStartAgainOnANewConnectionAndNoWorkIsLost) {
  const change::Position late = take(7, "a");
  deliveries.start_connection();
  const change::Position again = take(4, "b");
  EXPECT_EQ(replay(start), "a b ");
  EXPECT_EQ(finish({late}), std::nullopt);
  EXPECT_EQ(finish({again}), 4);
}

TEST_F(DeliveriesTest, WhatIsNotStoredComesAgainAsOftenAsItIsAskedFor) {
  const change::Position first = take(1, "a");
  const change::Position second = take(2, "b");
  const change::Position third = take(3, "c");
  EXPECT_EQ(replay("rabbitmq/1 another-run 9"), "a b c ");
  finish({first});
  EXPECT_EQ(replay(first), "b c ");
  EXPECT_EQ(replay(third), "");
  EXPECT_EQ(reread(first, second), "b ");
  EXPECT_EQ(reread(second, second), "");
}

TEST_F(DeliveriesTest, AShardThatHasLostFinishedWorkIsSwept) {
  const change::Position early = take(3, "a");
  EXPECT_EQ(finish({take(7, "b")}), 7);
  const change::Position late = take(8, "c");
  EXPECT_EQ(replay(early), "sweep:0 sweep:1 c ");
  EXPECT_EQ(replay("rabbitmq/1 another-run 9"), "sweep:0 sweep:1 c ");
  EXPECT_EQ(reread(early, late), "c ");
}

TEST_F(DeliveriesTest, KeysThatDoNotFitBecomeASweepOfTheirRulesAlone) {
  const std::string large(6000, 'x');
  const change::Position first = take(1, large, 1);
  take(2, large, 0);
  EXPECT_EQ(replay(start), "sweep:1 " + large + " ");
  EXPECT_EQ(reread(start, first), "sweep:1 ");
  EXPECT_EQ(finish({first}), 1);
  EXPECT_EQ(replay(first), large + " ");
}

}  // namespace
}  // namespace lockstep::messages
