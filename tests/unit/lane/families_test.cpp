#include <gmock/gmock.h>

#include <random>

#include "lane/lane.h"
#include "sim/keys.h"
#include "unit/lane/instant_shard.h"

namespace lockstep::lane {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using State = IndexStatus::State;

/// Its shard tells of writes only when asked for all of them.
struct FamiliesTest : InstantShard {
  void start(Families::Limits limits = {}, double cap = 0) {
    deletes.emplace(cap);
    settings.emplace(Settings{.rules = rules,
                              .templates = templates_of(rules, rules.all_rules()),
                              .own_prefix = "lockstep:",
                              .rounds = Rounds({}),
                              .deletes = *deletes,
                              .sweep_deletes = sweep_deletes,
                              .scans_per_second = 1000,
                              .covers = std::less_equal<>(),
                              .family_limits = limits});
    lane.emplace(*settings, "s", Lane::Origin{.from_now = "0"});
    lane->on(event::Connected{.replid = "r",
                              .node = {.is_master = true, .owned = ~redis::SlotSet()},
                              .checkpoints = {std::nullopt},
                              .live = "0"},
             now);
    run_for(0s);
  }

  void write(const std::string& stem, int count) {
    for (int i = 0; i < count; ++i) {
      order.push_back(stem + std::to_string(i));
      cached.insert(order.back());
      untold.push_back(order.back());
    }
  }

  // As on a worker, the key's rule is not the one with the template.
  void change(const std::string& glob, const std::string& position = "1") {
    change_all({glob}, position);
  }

  void change_all(const std::vector<std::string>& globs, const std::string& position = "1") {
    Job job{.batch = {.position = position, .visible_at = now}, .first_visible_at = now};
    for (const std::string& glob : globs) {
      job.batch.keys.add({.name = glob, .is_family = glob.find('*') != std::string::npos});
    }
    changes.push_back(job.batch);
    lane->on(std::move(job), now);
  }

  static std::vector<std::string> globs(std::string_view shape, int count) {
    std::vector<std::string> all;
    all.reserve(static_cast<size_t>(count));
    for (int id = 0; id < count; ++id) all.push_back(fmt::format(fmt::runtime(shape), id));
    return all;
  }

  /// Runs until the lane has taken this many steps that needed no request.
  void run_until_yields(int yields) {
    while (yields > 0) {
      const Action action = lane->next(now);
      if (std::holds_alternative<action::Wait>(action)) return;
      if (std::holds_alternative<action::Yield>(action)) --yields;
      carry_out(action);
    }
  }

  [[nodiscard]] long count(const std::string& stem) const {
    return std::ranges::count_if(cached, [&](const auto& key) { return key.starts_with(stem); });
  }

  using InstantShard::perform;
  void carry_out(const Action& action) override {
    std::visit([this](const auto& content) { this->perform(content); }, action);
  }

  void perform(const action::Track& /*track*/) {
    untold.clear();
    ++tracks;
    lane->on(event::Heard{.failure = track_failure}, now);
  }
  void perform(const action::Hear& hear) {
    event::Heard heard{.flushed = std::exchange(flushed, false)};
    if (hear.is_complete || tells_at_once) heard.names = std::exchange(untold, {});
    lane->on(heard, now);
  }
  void perform(const action::Probe& probe) {
    event::Probed probed;
    for (size_t i = 0; i < probe.keys->size(); ++i) {
      if (!cached.contains(std::string((*probe.keys)[i].name))) probed.absent.push_back(i);
    }
    lane->on(probed, now);
  }
  void perform(const action::ReadOrders& /*read*/) { lane->on(event::Orders{{{}}}, now); }
  void perform(const action::Save& save) {
    stored = decode_checkpoint(save.checkpoints.front());
    lane->on(event::Saved{}, now);
  }
  void perform(const Replay& replay) {
    for (const change::Batch& batch : changes) {
      if (batch.position > replay.from) lane->on(Job{.batch = batch, .stream = replay.stream}, now);
    }
    lane->on(Job{.stream = replay.stream, .ends_stream = true}, now);
  }
  void perform(const action::Enqueue& enqueue) {
    lane->on(event::Retried{enqueue.id, queue_works}, now);
  }
  void perform(const action::Announce& sweep) { sweeps.push_back(sweep.cause); }
  void perform(const action::Say& say) { log += say.text; }
  template <typename Other>
  void perform(const Other& /*other*/) {}

  const rules::RuleSet& rules = *sim::Keys::get().rules;

  std::vector<std::string> untold;
  std::vector<change::Batch> changes;
  bool flushed = false;
  bool tells_at_once = false;
  bool queue_works = true;
  std::optional<std::string> track_failure;
  int tracks = 0;
  Checkpoint stored;
  std::vector<rules::SweepCause> sweeps;
  std::string log;
};

TEST_F(FamiliesTest, AChangeCostsNoScanAndFindsTheLatestWrite) {
  write("d:1:old", 3);
  write("d:12:", 3);
  start();
  run_for(1s);
  write("d:1:new", 3);
  change("d:1:*");
  run_for(0s);
  EXPECT_EQ(count("d:1:"), 0);
  EXPECT_EQ(count("d:12:"), 3);
  EXPECT_EQ(passes, 1);
}

TEST_F(FamiliesTest, AChangeDuringTheSeedingHoldsTheCheckpointAndShowsAsLag) {
  write("other:", 30'000);
  write("d:1:", 1);
  start();
  change("d:1:*");
  run_for(2500ms);
  EXPECT_EQ(stored.position, "0");
  EXPECT_EQ(lane->status().behind_since, now - 2500ms);
  run_for(2s);
  EXPECT_EQ(count("d:"), 0);
  EXPECT_EQ(stored.position, "1");
  EXPECT_EQ(lane->status().behind_since, std::nullopt);
}

TEST_F(FamiliesTest, ASmallFamilyDoesNotWaitForALargeOne) {
  write("d:1:", 5000);
  write("d:2:", 3);
  start({}, 200);
  run_for(6s);
  change("d:1:*");
  run_for(1s);
  change("d:2:*");
  run_for(200ms);
  EXPECT_EQ(count("d:2:"), 0);
  EXPECT_GT(count("d:1:"), 4000);
}

TEST_F(FamiliesTest, PastItsCapChangesShareScans) {
  for (int id = 0; id < 100; ++id) write(fmt::format("d:{}:", id), 10);
  start({.indexed_keys = 500});
  run_for(2s);
  EXPECT_THAT(log, HasSubstr("raise [sync] max_indexed_keys"));
  EXPECT_EQ(lane->status().index.keys, 0);
  passes = 0;
  for (int id = 1; id < 100; ++id) change(fmt::format("d:{}:*", id));
  run_for(5s);
  EXPECT_EQ(count("d:"), 10);
  EXPECT_LE(passes, 2);
  EXPECT_THAT(sweeps, IsEmpty());
  run_for(1min);
  EXPECT_EQ(lane->status().index.state, State::complete);
}

TEST_F(FamiliesTest, TooManyThatWaitForAScanLeadToASweep) {
  write("other:", 3000);
  for (int id = 0; id < 20; ++id) write(fmt::format("d:{}:", id), 1);
  start({.indexed_keys = 0, .waiting_bytes = 1000});
  for (int id = 0; id < 20; ++id) change(fmt::format("d:{}:*", id));
  run_for(10s);
  EXPECT_THAT(sweeps, testing::Contains(rules::SweepCause::lookup));
  EXPECT_EQ(count("d:"), 0);
}

TEST_F(FamiliesTest, ABurstWaitsForRoomAndNeedsNoSweep) {
  Job burst{.batch = {.position = "1", .visible_at = now}};
  for (int id = 0; id < 20'000; ++id) {
    write(fmt::format("d:{}:", id), 3);
    burst.batch.keys.add({.name = fmt::format("d:{}:*", id), .is_family = true});
  }
  start({.waiting_bytes = 2 << 20});
  run_for(70s);
  lane->on(std::move(burst), now);
  run_for(0s);
  EXPECT_THAT(cached, IsEmpty());
}

TEST_F(FamiliesTest, ABurstUnderACapIsReadAgainAndNeedsNoSweep) {
  for (int id = 0; id < 1001; ++id) write(fmt::format("d:{}:", id), 3);
  start({.waiting_bytes = 50'000}, 1000);
  run_for(5s);
  const std::vector<std::string> burst = globs("d:{}:*", 1000);
  for (auto at = burst.begin(); at != burst.end(); at += 100) {
    change_all({at, at + 100}, fmt::format("1.{:03}", at - burst.begin()));
    run_for(0s);
  }
  change_all({}, "2");
  run_for(1500ms);
  EXPECT_LT(stored.position, "2");
  run_for(20s);
  EXPECT_EQ(count("d:"), 3);
  EXPECT_THAT(sweeps, IsEmpty());
  EXPECT_EQ(stored.position, "2");
}

TEST_F(FamiliesTest, ABurstDuringTheSeedingNeedsNoSweep) {
  write("other:", 30'000);
  for (int id = 0; id < 21; ++id) write(fmt::format("d:{}:", id), 1);
  start({.waiting_bytes = 3000});
  for (int id = 0; id < 20; ++id) change(fmt::format("d:{}:*", id), fmt::format("1.{:02}", id));
  change_all({}, "2");
  run_for(40s);
  EXPECT_EQ(count("d:"), 1);
  EXPECT_THAT(sweeps, IsEmpty());
}

TEST_F(FamiliesTest, FamiliesWithOnePrefixShareAWalkThatLetsOtherDeletesIn) {
  write("a:", 1);
  write("d:all:of:", 40'000);
  write("d:z:by:", 50);
  start({.waiting_bytes = 15'000});
  run_for(50s);
  change_all(globs("d:*:by:{}", 40));
  run_until_yields(2);
  change("a:0", "2");
  run_until_yields(1);
  EXPECT_EQ(count("a:"), 0);
  EXPECT_EQ(count("d:z:"), 50);
  run_until_yields(1);
  EXPECT_EQ(count("d:z:"), 10);
}

TEST_F(FamiliesTest, AFamilyThatChangesOftenUnderACapNeedsNoSweep) {
  write("d:1:", 3000);
  start({.waiting_bytes = 2000}, 200);
  run_for(5s);
  for (int round = 0; round < 100; ++round) {
    change("d:1:*");
    run_for(50ms);
    write("d:1:!", 1);  // Behind the walk.
  }
  change("d:1:*", "2");
  run_for(20s);
  EXPECT_THAT(cached, IsEmpty());
  EXPECT_THAT(sweeps, IsEmpty());
}

TEST_F(FamiliesTest, AListenerThatKeepsFailingIsTriedRarely) {
  track_failure = "timed out";
  start();
  run_for(5min);
  EXPECT_LE(tracks, 8);
  track_failure.reset();
  run_for(3min);
  lane->on(event::Heard{.failure = "cut"}, now);
  run_for(2s);
  EXPECT_EQ(lane->status().index.state, State::complete);
}

TEST_F(FamiliesTest, ManyWritesAreHeardInSmallLots) {
  tells_at_once = true;
  start();
  write("d:1:", 500);
  run_for(200ms);
  write("d:2:", 500);
  run_for(20ms);
  EXPECT_THAT(untold, IsEmpty());
}

TEST_F(FamiliesTest, WritesThatOutrunTheIndexEndItButOneBurstDoesNot) {
  start();
  const auto hear = [&](size_t names) {
    lane->on(event::Heard{.names = std::vector<std::string>(names, "d:1")}, now);
    return lane->status().index.state;
  };
  EXPECT_EQ(hear(50'000), State::complete);
  EXPECT_EQ(hear(40'000), State::complete);
  EXPECT_EQ(hear(45'000), State::missing);
  write("d:1:", 3);
  change("d:1:*");
  run_for(100ms);
  EXPECT_THAT(cached, IsEmpty());
  EXPECT_THAT(log, HasSubstr("written faster"));
}

TEST_F(FamiliesTest, AKeyThatTheQueueDoesNotTakeIsSwept) {
  write("d:1:", 2);
  start();
  denied = "d:1:0";
  queue_works = false;
  change("d:1:*");
  run_for(1s);
  denied.clear();
  run_for(10s);
  EXPECT_THAT(cached, IsEmpty());
}

TEST_F(FamiliesTest, AFlushEmptiesTheIndexOfWhatHasGone) {
  write("d:1:", 700);
  start();
  run_for(1s);
  ASSERT_EQ(lane->status().index.keys, 700);
  cached = {"d:1:5"};
  flushed = true;
  run_for(1s);
  EXPECT_EQ(lane->status().index.keys, 1);
}

TEST_F(FamiliesTest, AKeyThatWasRefusedIsFoundAgain) {
  write("d:1:", 2);
  start();
  denied = "d:1:0";
  change("d:1:*");
  run_for(1s);
  EXPECT_THAT(cached, ElementsAre("d:1:0"));
  denied.clear();
  change("d:1:*", "2");
  run_for(1s);
  EXPECT_THAT(cached, IsEmpty());
}

TEST(FamilySet, FindsWhatTryingEachWould) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto draw = [&](std::string_view letters) {
    std::string text(2 + random() % 6, ' ');
    for (char& letter : text) letter = letters[random() % letters.size()];
    return text;
  };
  int found = 0;
  for (int round = 0; round < 100; ++round) {
    std::vector<rules::Family> each;
    std::array<FamilySet, 2> sets;
    for (size_t i = 0; i < 30; ++i) {
      sets.at(i % 2).add(each.emplace_back(draw("aab\xFF::*")), 0);
    }
    sets[0].merge(std::move(sets[1]));
    for (int i = 0; i < 100; ++i) {
      const std::string key = draw("aab\xFF::");
      const bool is_held = std::ranges::any_of(each, [&](auto& one) { return one.holds(key); });
      ASSERT_EQ(sets[0].find(key).has_value(), is_held) << key;
      found += is_held ? 1 : 0;
    }
  }
  EXPECT_GT(found, 1000);
}

TEST_F(FamiliesTest, AFamilyThatNoRuleHasIsReportedAndLeft) {
  write("session:", 2);
  write("d:1:", 2);
  start();
  change("*");
  run_for(1s);
  EXPECT_EQ(cached.size(), 4);
  EXPECT_THAT(log, HasSubstr("no rule has them"));
}

}  // namespace
}  // namespace lockstep::lane
