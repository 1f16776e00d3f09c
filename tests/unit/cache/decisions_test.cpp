#include <gmock/gmock.h>

#include <future>

#include "cache/breaker.h"
#include "cache/flights.h"
#include "cache/load_gate.h"
#include "cache/load_tracker.h"
#include "cache/notes.h"
#include "lockstep/cache.h"

namespace lockstep::cache {
namespace {

using Seat = Flights::Seat;
const TimePoint far = Clock::now() + 1h;

TEST(Breaker, OpensAfterThreeFailuresAndThenAdmitsOneProbeASecond) {
  Breaker breaker;
  const TimePoint start;
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(breaker.admit(start));
    breaker.fail(start);
  }
  EXPECT_FALSE(breaker.admit(start + 999ms));
  EXPECT_TRUE(breaker.admit(start + 1s));
  EXPECT_FALSE(breaker.admit(start + 1s));
  EXPECT_TRUE(breaker.admit(start + 2s));
}

TEST(Flights, ALoadIsSharedOnlyWithThoseWhoCameBeforeIt) {
  Flights flights;
  auto pilot = std::make_unique<Seat>(flights, "k", far);
  Seat early(flights, "k", far);
  pilot->depart();
  const Seat late(flights, "k", far);
  EXPECT_TRUE(late.is_pilot());
  pilot->land("v");
  pilot.reset();
  EXPECT_EQ(early.await(far), std::optional<Value>("v"));
}

TEST(Flights, AHitIsSharedOnlyWithThoseWhoCameBeforeItsGet) {
  Flights flights;
  auto pilot = std::make_unique<Seat>(flights, "k", far);
  Seat early(flights, "k", far);
  pilot->begin_look();
  Seat late(flights, "k", far);
  pilot->land(std::nullopt);
  pilot.reset();
  EXPECT_EQ(early.await(far), std::make_optional<Value>());
  EXPECT_FALSE(late.await(far));
}

TEST(Flights, PassengersOutliveAPilotThatHangsOrFails) {
  Flights flights;
  auto pilot = std::make_unique<Seat>(flights, "k", far);
  Seat passenger(flights, "k", far - 1min);
  EXPECT_EQ(pilot->deadline(), far - 1min);
  pilot->depart();
  EXPECT_FALSE(passenger.await(Clock::now() + 1ms));
  pilot.reset();
  EXPECT_FALSE(passenger.await(far));
}

TEST(LoadGate, ANestedLoadKeepsItsPlaceAndAnotherThreadIsRefused) {
  LoadGate gate(1);
  {
    const LoadGate::Visit outer(gate, 0s);
    EXPECT_NO_THROW(LoadGate::Visit(gate, 0s));
    EXPECT_THROW(std::async([&] { LoadGate::Visit(gate, 1ms); }).get(), Error);
  }
  EXPECT_TRUE(gate.try_enter());
}

TEST(LoadTracker, TheDelayIsThe99thPercentileOfRecentLoadsPlus100ms) {
  LoadTracker tracker;
  EXPECT_EQ(tracker.second_delete_delay(), 500ms);
  for (int i = 200; i > 0; --i) tracker.record(i * 1ms);
  EXPECT_EQ(tracker.second_delete_delay(), 198ms + 100ms);
  for (int i = 0; i < 500; ++i) tracker.record(2ms);
  EXPECT_EQ(tracker.second_delete_delay(), 102ms);
}

TEST(LoadTracker, SeesOnlyLoadsOfTheKeyThatBeganBeforeTheMoment) {
  LoadTracker tracker;
  const std::vector<std::string_view> loading = {"a"};
  const TimePoint before = Clock::now() - 1ms;
  {
    const LoadTracker::Running running(tracker, loading);
    EXPECT_TRUE(tracker.is_loading(Keys{"b", "a"}, far));
    EXPECT_FALSE(tracker.is_loading(Keys{"b"}, far));
    EXPECT_FALSE(tracker.is_loading(Keys{"a"}, before));
  }
  EXPECT_FALSE(tracker.is_loading(Keys{"a"}, far));
}

TEST(Notes, OneIsFoundOnlyByItsTokenAndGivesJustTheStampsAskedFor) {
  Notes notes;
  notes.put("k", {"token", {{"a", "1"}, {"b", "2"}}, far});
  EXPECT_FALSE(notes.find("k", "another", {}));
  EXPECT_FALSE(notes.find("k", "token", Keys{"a", "c"}));
  EXPECT_THAT(notes.find("k", "token", Keys{"b"})->stamps, testing::ElementsAre(Stamp{"b", "2"}));
  notes.forget("k");
  EXPECT_FALSE(notes.find("k", "token", {}));
}

TEST(Notes, PastTheBoundTheOldestAreForgotten) {
  Notes notes(size_t{3} * 129);
  const auto kept = [&] {
    std::string keys;
    for (const char* key : {"a", "b", "c", "d", "e"}) keys += notes.find(key, "t", {}) ? key : "";
    return keys;
  };
  for (const char* key : {"a", "b", "c", "a", "a", "d"}) notes.put(key, {"t"});
  EXPECT_EQ(kept(), "acd");
  notes.put("e", {"t", {{"x", "1"}}});
  EXPECT_EQ(kept(), "de");
}

TEST(CacheOptions, WhatIsWrongIsNamedBeforeAnyConnection) {
  const std::vector<std::pair<CacheOptions, std::string>> cases = {
      {{.timeout = 0s}, "timeout"},
      {{.prefix = ""}, "prefix"},
      {{.prefix = "{a}:"}, "prefix"},
      {{.ttl = 0s}, "ttl"},
      {{.absent_ttl = -1s}, "absent_ttl"},
      {{.wait = std::chrono::milliseconds::max()}, "wait"},
      {{.lease = 1ms}, "lease"},
      {{.intent = 0s}, "intent"},
      {{.max_unleased_loads = 0}, "max_unleased_loads"}};
  for (const auto& wrong : cases) {
    CacheOptions options = wrong.first;
    options.redis = "unix:///dev/null/no-redis";  // A check that is missing must reach no server.
    EXPECT_THAT([&] { Cache{options}; },
                testing::ThrowsMessage<Error>(testing::StartsWith(wrong.second)));
  }
}

}  // namespace
}  // namespace lockstep::cache
