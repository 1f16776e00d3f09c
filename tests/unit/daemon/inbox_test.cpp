#include "daemon/inbox.h"

#include <gmock/gmock.h>

namespace lockstep::daemon {
namespace {

using lane::live_stream;

struct InboxTest : testing::Test {
  bool deliver(const std::string& key, lane::StreamId stream = live_stream,
               bool is_cluster = false) {
    change::Batch batch;
    batch.keys.add({.name = key});
    return inbox.deliver({batch, is_cluster, slots}, stream, {});
  }

  void deliver_until_closed() {
    size_t taken = 0;
    while (deliver(std::to_string(taken) + std::string(60'000, 'k'))) ASSERT_LT(++taken, 100U);
  }

  std::vector<std::string> keys() const {
    std::vector<std::string> names;
    for (const lane::Event& event : events) {
      const rules::KeyBatch& batch = std::get<lane::Job>(event).batch.keys;
      for (size_t i = 0; i < batch.size(); ++i) names.emplace_back(batch[i].name);
    }
    return names;
  }

  Inbox inbox;
  std::vector<uint16_t> slots;
  std::vector<lane::Event> events;
  const Inbox::Wants all = [](lane::StreamId) { return true; };
};

TEST_F(InboxTest, TakesOnlyItsSlotsAndItsReplayWhileOpen) {
  EXPECT_FALSE(deliver("early"));
  inbox.open(redis::SlotSet().set(redis::slot_of("mine")));
  inbox.expect({.stream = 1});
  inbox.expect({.stream = 2, .replaces_others = true});
  EXPECT_FALSE(deliver("mine", 1, true));
  EXPECT_TRUE(deliver("{mine}2", 2, true));
  EXPECT_TRUE(deliver("theirs", live_stream, true));
  EXPECT_TRUE(deliver("mine", live_stream, true));
  EXPECT_TRUE(inbox.wait(TimePoint(), all, events));
  EXPECT_THAT(keys(), testing::ElementsAre("mine", "{mine}2"));
}

TEST_F(InboxTest, AFullReplayLeavesRoomForTheLiveStream) {
  inbox.open({});
  inbox.expect({.stream = 1});
  EXPECT_TRUE(deliver(std::string(2'000'000, 'k'), 1));
  EXPECT_TRUE(deliver("new"));
  EXPECT_TRUE(inbox.wait(TimePoint(), [](lane::StreamId id) { return id == live_stream; }, events));
  EXPECT_THAT(keys(), testing::ElementsAre("new"));
}

TEST_F(InboxTest, ClosesRatherThanWaitForAStuckLaneAndWaitsLongerForASlowOne) {
  for (const Duration least : {250ms, 500ms, 1000ms}) {
    const TimePoint began = Clock::now();
    inbox.open({});
    deliver_until_closed();
    EXPECT_GE(Clock::now() - began, least);
    EXPECT_FALSE(inbox.wait(TimePoint::max(), all, events));
  }
}

}  // namespace
}  // namespace lockstep::daemon
