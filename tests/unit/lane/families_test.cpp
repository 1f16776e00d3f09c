#include <gmock/gmock.h>

#include "lane/lane.h"
#include "sim/keys.h"

namespace lockstep::lane {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using State = IndexStatus::State;

/// A lane on a shard that answers at once, and tells of writes only when asked for all of them.
struct FamiliesTest : testing::Test {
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

  void change(const std::string& glob, const std::string& position = "1") {
    Job job{.batch = {.position = position, .visible_at = now}, .first_visible_at = now};
    job.batch.keys.add({.name = glob, .rule = sim::Keys::family_table, .is_family = true});
    lane->on(std::move(job), now);
  }

  [[nodiscard]] long count(const std::string& stem) const {
    return std::ranges::count_if(cached, [&](const auto& key) { return key.starts_with(stem); });
  }

  void run_for(Duration duration) {
    for (const TimePoint end = now + duration;;) {
      Action action = lane->next(now);
      if (const auto* wait = std::get_if<action::Wait>(&action)) {
        now = std::min(wait->until, end);
        if (wait->until > end) return;
      } else {
        std::visit([this](auto& content) { this->perform(content); }, action);
      }
    }
  }

  void perform(const action::Erase& erase) {
    event::Erased erased;
    for (const rules::Key& key : erase.keys) {
      if (key.name == denied) {
        erased.refused.push_back(key);
      } else {
        cached.erase(std::string(key.name));
      }
    }
    lane->on(erased, now);
  }
  void perform(const ScanRequest& request) {
    const size_t first = std::stoul(request.cursor);
    const size_t end = std::min(first + request.count, order.size());
    ScanPage page{end == order.size() ? "0" : std::to_string(end)};
    for (size_t i = first; i < end; ++i) {
      if (cached.contains(order[i])) page.names.push_back(order[i]);
    }
    passes += first == 0 ? 1 : 0;
    lane->on(page, now);
  }
  void perform(const action::Track& /*track*/) {
    untold.clear();
    lane->on(event::Heard{}, now);
  }
  void perform(const action::Hear& hear) {
    event::Heard heard{.flushed = std::exchange(flushed, false)};
    if (hear.is_complete) heard.names = std::exchange(untold, {});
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
    lane->on(Job{.stream = replay.stream, .ends_stream = true}, now);
  }
  void perform(const action::Enqueue& enqueue) { lane->on(event::Retried{enqueue.id, true}, now); }
  void perform(const action::Announce& sweep) { sweeps.push_back(sweep.cause); }
  void perform(const action::Say& say) { log += say.text; }
  template <typename Other>
  void perform(const Other& /*other*/) {}

  const rules::RuleSet& rules = *sim::Keys::get().rules;
  std::optional<Pacer> deletes;
  Pacer sweep_deletes{1000};
  std::optional<Settings> settings;
  std::optional<Lane> lane;
  TimePoint now = TimePoint() + 1h;

  std::vector<std::string> order;
  std::set<std::string> cached;
  std::vector<std::string> untold;
  bool flushed = false;
  std::string denied;
  int passes = 0;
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

TEST_F(FamiliesTest, TooManyThatWaitLeadToASweep) {
  write("other:", 3000);
  for (int id = 0; id < 20; ++id) write(fmt::format("d:{}:", id), 1);
  start({.waiting_bytes = 1000});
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
