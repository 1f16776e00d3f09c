#include <gmock/gmock.h>

#include <future>

#include "cache/gateway.h"
#include "cache/notes.h"
#include "cache/running_loads.h"
#include "cache/shared_reads.h"
#include "lockstep/cache.h"

namespace lockstep::cache {
namespace {

using Member = SharedReads::Member;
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

TEST(SharedReads, ALoadIsSharedOnlyWithThoseWhoCameBeforeIt) {
  SharedReads reads;
  auto leader = std::make_unique<Member>(reads, "k", far);
  Member early(reads, "k", far);
  leader->begin_load();
  const Member late(reads, "k", far);
  EXPECT_TRUE(late.is_leader());
  leader->publish("v");
  leader.reset();
  EXPECT_EQ(early.await(far), std::optional<Value>("v"));
}

TEST(SharedReads, AHitIsSharedOnlyWithThoseWhoCameBeforeItsGet) {
  SharedReads reads;
  auto leader = std::make_unique<Member>(reads, "k", far);
  Member early(reads, "k", far);
  leader->begin_look();
  Member late(reads, "k", far);
  leader->publish(std::nullopt);
  leader.reset();
  EXPECT_EQ(early.await(far), std::make_optional<Value>());
  EXPECT_FALSE(late.await(far));
}

TEST(SharedReads, FollowersOutliveALeaderThatHangsOrFails) {
  SharedReads reads;
  auto leader = std::make_unique<Member>(reads, "k", far);
  Member follower(reads, "k", far - 1min);
  EXPECT_EQ(leader->deadline(), far - 1min);
  leader->begin_load();
  EXPECT_FALSE(follower.await(Clock::now() + 1ms));
  leader.reset();
  EXPECT_FALSE(follower.await(far));
}

TEST(LoadGate, ANestedLoadKeepsItsPlaceAndAnotherThreadIsRefused) {
  LoadGate gate(1);
  {
    const LoadGate::ThreadPlace outer(gate, 0s);
    EXPECT_NO_THROW(LoadGate::ThreadPlace(gate, 0s));
    EXPECT_THROW(std::async([&] { LoadGate::ThreadPlace(gate, 1ms); }).get(), Error);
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
