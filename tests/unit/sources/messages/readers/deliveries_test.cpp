#include "sources/messages/readers/deliveries.h"

#include <gtest/gtest.h>

namespace lockstep::messages {
namespace {

using Gap = Deliveries::Gap;

class DeliveriesTest : public testing::Test {
 protected:
  DeliveriesTest() {
    deliveries.start_run();
    deliveries.start_connection();
  }

  change::Position take(uint64_t tag) {
    deliveries.take(tag);
    return deliveries.position();
  }

  std::optional<uint64_t> finish(const std::vector<change::Position>& all) {
    return deliveries.finish(all);
  }

  Deliveries deliveries;
};

TEST_F(DeliveriesTest, OnlyWhatEveryShardHasFinishedIsAcknowledged) {
  const change::Position early = take(3);
  const change::Position late = take(7);
  EXPECT_EQ(finish({}), std::nullopt);
  EXPECT_EQ(finish({late, "rabbitmq/1 another-run 9"}), std::nullopt);
  EXPECT_EQ(finish({late, early}), 3);
  EXPECT_EQ(finish({late, early}), std::nullopt);
  EXPECT_EQ(finish({late, late}), 7);
}

TEST_F(DeliveriesTest, WhatAShardMissedIsAcknowledgedOnlyOnceItHasComeAgain) {
  const change::Position early = take(3);
  EXPECT_EQ(deliveries.rewind(early), Gap::none);
  const change::Position late = take(7);
  EXPECT_EQ(deliveries.rewind(early), Gap::redelivered);
  EXPECT_EQ(finish({late}), std::nullopt);
  deliveries.start_connection();
  EXPECT_EQ(finish({late}), std::nullopt);
  EXPECT_EQ(finish({take(4)}), 4);
}

TEST_F(DeliveriesTest, WhatIsAcknowledgedCannotComeAgain) {
  const change::Position early = take(3);
  EXPECT_EQ(finish({take(7)}), 7);
  EXPECT_EQ(deliveries.rewind(early), Gap::lost);
  EXPECT_EQ(deliveries.rewind("rabbitmq/1 another-run 9"), Gap::lost);
}

}  // namespace
}  // namespace lockstep::messages
