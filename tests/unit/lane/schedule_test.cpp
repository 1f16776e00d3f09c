#include "lane/schedule.h"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "daemon/inbox.h"

namespace lockstep::lane {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

const TimePoint start = TimePoint() + 1h;

Job job_of(const std::string& key, TimePoint visible_at, StreamId stream = live_stream) {
  Job job{.batch = {.position = "after " + key, .visible_at = visible_at},
          .stream = stream,
          .first_visible_at = visible_at};
  job.batch.keys.add({.name = key});
  return job;
}

std::vector<std::string> run(Schedule& schedule, TimePoint now) {
  std::vector<std::string> deleted;
  while (const auto step = schedule.next(now, 2)) {
    for (size_t i = step->begin; i < step->end; ++i) {
      deleted.emplace_back(step->job->batch.keys[i].name);
    }
    schedule.done(*step);
  }
  return deleted;
}

TEST(Schedule, ThePositionWaitsForTheSecondDelete) {
  Schedule schedule(1s);
  schedule.add(job_of("a", start));
  EXPECT_THAT(run(schedule, start), ElementsAre("a"));
  EXPECT_EQ(schedule.position(), "");
  EXPECT_EQ(schedule.next_due(start), start + 1s);
  EXPECT_THAT(run(schedule, start + 999ms), IsEmpty());
  EXPECT_THAT(run(schedule, start + 1s), ElementsAre("a"));
  EXPECT_EQ(schedule.position(), "after a");
}

TEST(Schedule, ALateFirstDeleteIsTheOnlyOne) {
  Schedule schedule(1s);
  schedule.add(job_of("a", start));
  EXPECT_THAT(run(schedule, start + 1s), ElementsAre("a"));
  EXPECT_TRUE(schedule.empty());
}

TEST(Schedule, TheSecondDeleteCountsFromTheReplicas) {
  Schedule schedule(1s);
  const auto replicated = std::make_shared<std::atomic<TimePoint>>(TimePoint::max());
  Job job = job_of("a", start);
  job.batch.replicated_at = replicated;
  schedule.add(std::move(job));
  EXPECT_THAT(run(schedule, start + 1min), ElementsAre("a"));
  *replicated = start + 1min;
  EXPECT_THAT(run(schedule, start + 1min + 999ms), IsEmpty());
  EXPECT_THAT(run(schedule, start + 1min + 1s), ElementsAre("a"));
}

TEST(Schedule, AHotKeyIsDeletedASecondTimeOnce) {
  Schedule schedule(1s);
  for (int i = 0; i < 10; ++i) {
    schedule.add(job_of("a", start + i * 1ms));
    run(schedule, start + i * 1ms);
  }
  EXPECT_THAT(run(schedule, start + 1008ms), IsEmpty());
  EXPECT_THAT(run(schedule, start + 1009ms), ElementsAre("a"));
}

TEST(Schedule, LivePositionsDoNotCountUntilTheReplayEnds) {
  Schedule schedule(0s);
  schedule.rewind("old", 7);
  schedule.add(job_of("live", start));
  schedule.add(job_of("dropped replay", start, 6));
  run(schedule, start);
  EXPECT_EQ(schedule.position(), "old");

  Job last = job_of("replayed", start, 7);
  last.ends_replay = true;
  schedule.add(std::move(last));
  run(schedule, start);
  EXPECT_EQ(schedule.position(), "after replayed");
  schedule.add(job_of("next", start));
  run(schedule, start);
  EXPECT_EQ(schedule.position(), "after next");
}

TEST(Schedule, WaitingSecondDeletesPushBack) {
  Schedule schedule(1h);
  size_t bytes = 0;
  for (; schedule.wants_jobs(); bytes += 60'000) {
    ASSERT_LT(bytes, size_t{16} << 20);
    schedule.add(job_of(std::to_string(bytes) + std::string(60'000, 'k'), start));
    run(schedule, start);
  }
  run(schedule, start + 1h);
  EXPECT_TRUE(schedule.wants_jobs());
}

TEST(Schedule, NoPositionPassesAKeyWithoutALateEnoughDelete) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    Schedule schedule(1s);
    std::vector<TimePoint> visible_at;
    std::map<size_t, TimePoint> deleted_at;
    TimePoint now = start;
    for (int turn = 0; turn < 500 || !schedule.empty(); ++turn) {
      now += std::chrono::milliseconds(random() % 60);
      if (turn < 500 && schedule.wants_jobs()) {
        Job job{.batch = {.visible_at = now - std::chrono::milliseconds(random() % 1200)}};
        job.first_visible_at = job.batch.visible_at;
        for (auto keys = random() % 4; keys > 0; --keys) {
          job.batch.keys.add({.name = std::to_string(visible_at.size())});
          visible_at.push_back(job.batch.visible_at);
        }
        if (random() % 2 == 0) job.batch.position = std::to_string(visible_at.size());
        schedule.add(std::move(job));
      }
      if (const auto step = schedule.next(now, 1 + random() % 3)) {
        for (size_t i = step->begin; i < step->end; ++i) {
          deleted_at[std::stoul(std::string(step->job->batch.keys[i].name))] = now;
        }
        schedule.done(*step);
      }
      const size_t passed = schedule.position().empty() ? 0 : std::stoul(schedule.position());
      for (size_t key = passed - std::min<size_t>(passed, 30); key < passed; ++key) {
        ASSERT_GE(deleted_at[key], visible_at[key] + 1s) << "seed " << seed;
      }
    }
    EXPECT_EQ(deleted_at.size(), visible_at.size());
  }
}

struct InboxTest : testing::Test {
  bool deliver(const std::string& key, StreamId stream = live_stream, bool is_cluster = false) {
    const Job job = job_of(key, start);
    return inbox.deliver({job.batch, is_cluster, slots}, stream, {});
  }

  Inbox inbox;
  Schedule schedule{0s};
  std::vector<uint16_t> slots;
};

TEST_F(InboxTest, TakesOnlyItsSlotsAndItsReplayWhileOpen) {
  EXPECT_FALSE(deliver("early"));
  const StreamId dropped = inbox.expect_replay();
  const StreamId replay = inbox.expect_replay();
  inbox.listen(redis::SlotSet().set(redis::slot_of("mine")));
  EXPECT_FALSE(deliver("mine", dropped, true));
  EXPECT_TRUE(deliver("{mine}2", replay, true));
  EXPECT_TRUE(deliver("theirs", live_stream, true));
  EXPECT_TRUE(deliver("mine", live_stream, true));
  EXPECT_EQ(inbox.wait(TimePoint(), schedule), Inbox::State::open);
  EXPECT_THAT(run(schedule, start), ElementsAre("{mine}2", "mine"));
}

TEST_F(InboxTest, ClosesRatherThanWaitForAStuckLane) {
  inbox.expect_replay();
  size_t taken = 0;
  while (deliver(std::to_string(taken) + std::string(60'000, 'k'))) ASSERT_LT(++taken, 100U);
  EXPECT_EQ(inbox.wait(TimePoint::max(), schedule), Inbox::State::closed);
}

TEST_F(InboxTest, WaitsLongerForALaneThatWasOnlySlow) {
  for (const Duration least : {250ms, 500ms, 1000ms}) {
    const TimePoint began = Clock::now();
    inbox.expect_replay();
    size_t taken = 0;
    while (deliver(std::to_string(taken) + std::string(60'000, 'k'))) ASSERT_LT(++taken, 100U);
    EXPECT_GE(Clock::now() - began, least);
    EXPECT_EQ(inbox.wait(TimePoint::max(), schedule), Inbox::State::closed);
  }
}

}  // namespace
}  // namespace lockstep::lane
