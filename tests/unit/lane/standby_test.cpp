#include "lane/standby.h"

#include <gtest/gtest.h>

#include <utility>

namespace lockstep::lane {
namespace {

using enum Standby::Health;

struct StandbyTest : testing::Test {
  void claim(Standby& daemon, Standby::Health health = working) {
    const WallClock::time_point wall(now.time_since_epoch());
    const auto claim = daemon.claim(health, now, wall);
    if (!claim) return;
    const bool is_free =
        key == claim->replaces || key == Standby::released || key.starts_with(claim->holder);
    daemon.on(Standby::Answer{is_free, is_free ? std::exchange(key, claim->value) : key}, now,
              wall);
  }

  /// How long `b` takes to become active, or a minute, while `meanwhile` runs before each claim.
  Duration time_to_take_over(const std::function<void()>& meanwhile) {
    const TimePoint began = now;
    while (!b.is_active() && now - began < 1min) {
      now += Standby::period;
      meanwhile();
      claim(b);
    }
    return now - began;
  }

  void SetUp() override {
    claim(a);
    claim(b);
    ASSERT_TRUE(a.is_active());
    ASSERT_FALSE(b.is_active());
  }

  TimePoint now = TimePoint() + 24h;
  std::string key;
  Standby a{"a"};
  Standby b{"b"};
};

TEST_F(StandbyTest, TakesOverTwoSecondsAfterTheLastRenewal) {
  EXPECT_EQ(time_to_take_over([] {}), 2s);
  claim(a);
  EXPECT_FALSE(a.is_active());
}

TEST_F(StandbyTest, TakesOverAReleasedLeaseAtOnce) {
  EXPECT_EQ(time_to_take_over([&] { key = Standby::released; }), Standby::period);
}

TEST_F(StandbyTest, AnEvictedLeaseIsNoFailure) {
  int claims = 0;
  EXPECT_EQ(time_to_take_over([&] {
              claim(a);
              if (++claims % 6 != 0) key.clear();
            }),
            1min);
  EXPECT_LE(time_to_take_over([&] { key.clear(); }), 2s) << "unless it stays away";
}

TEST_F(StandbyTest, ADaemonKeepsItsTurnWhileItStartsButNotForEver) {
  EXPECT_GT(time_to_take_over([&] { claim(a, failing); }), 10s);
  EXPECT_TRUE(b.is_active());
}

TEST_F(StandbyTest, ADaemonThatStopsWorkingLosesItsTurn) {
  claim(a);
  EXPECT_LE(time_to_take_over([&] { claim(a, failing); }), 2s + Standby::period);
}

TEST_F(StandbyTest, BothRunWhenRedisDoesNotAnswer) {
  b.on(std::nullopt, now + 1s, {});
  EXPECT_FALSE(b.is_active());
  a.on(std::nullopt, now + 2s, {});
  b.on(std::nullopt, now + 2s, {});
  EXPECT_TRUE(a.is_active() && b.is_active());
}

TEST_F(StandbyTest, AnOldLeaseIsWatchedOnlyBrieflyAndIsNoOtherDaemon) {
  now += 1h;
  b = Standby("later");
  EXPECT_EQ(time_to_take_over([] {}), 1s);
  EXPECT_FALSE(b.has_met_another());
}

}  // namespace
}  // namespace lockstep::lane
