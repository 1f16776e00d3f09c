#include "sources/messages/readers/owed_sweeps.h"

#include <gtest/gtest.h>

#include "unit/sources/messages/readers/seen.h"

namespace lockstep::messages {
namespace {

/// Two partitions on which nothing happens.
struct IdleSource : change::Source {
  static constexpr const char* present = "a:1 b:2";

  std::optional<change::Position> open(const std::stop_token& /*stop*/) override { return present; }
  void follow(const change::Position& from, const change::Sink& sink,
              const std::stop_token& stop) override {
    replay(from, sink, stop);
    replay(from, sink, stop);
  }
  void replay(const change::Position& from, const change::Sink& sink,
              const std::stop_token& /*stop*/) override {
    EXPECT_EQ(from, present);
    sink({.position = present});
  }
  [[nodiscard]] bool covers(const change::Position& a, const change::Position& b) const override {
    return a == b;
  }
};

class OwedSweepsTest : public testing::Test {
 protected:
  Seen owe_and_follow(rules::RuleIndex rule, const change::Position& from) {
    owed.add({rules::SweepCause::ddl, {rule}, "a new type"});
    Seen seen;
    source->follow(from, seen.sink(), {});
    return seen;
  }

  Seen replay(const change::Position& from) {
    Seen seen;
    source->replay(from, seen.sink(), {});
    return seen;
  }

  const change::Position before = IdleSource::present;
  OwedSweeps owed{"me"};
  std::unique_ptr<change::Source> source = owed.added_to(std::make_unique<IdleSource>());
};

TEST_F(OwedSweepsTest, AShardThatMissedOneGetsItByReplayUntilAllHaveStoredIt) {
  const Seen live = owe_and_follow(3, before);
  EXPECT_EQ(live.work, "sweep:3 ");
  source->stored(std::vector{live.position, before});
  EXPECT_EQ(replay(before).work, "sweep:3 ");
  EXPECT_EQ(replay("a:1+other.5 b:2").work, "sweep:3 ");
  EXPECT_EQ(replay(live.position).work, "");
  EXPECT_TRUE(source->covers(before, live.position));
  EXPECT_FALSE(source->covers(live.position, before));

  source->stored(std::vector{live.position, live.position});
  EXPECT_EQ(replay(before).work, "");
  EXPECT_EQ(replay(live.position).position, before);
}

TEST_F(OwedSweepsTest, ARereadBringsOnlyThoseBetweenItsPositions) {
  const change::Position first = owe_and_follow(1, before).position;
  const change::Position second = owe_and_follow(2, first).position;
  owe_and_follow(3, second);
  Seen seen;
  source->reread(first, second, seen.sink(), {});
  EXPECT_EQ(seen.work, "sweep:2 ");
}

}  // namespace
}  // namespace lockstep::messages
