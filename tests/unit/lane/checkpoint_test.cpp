#include "lane/checkpoint.h"

#include <gmock/gmock.h>

#include "lane/slot_ledger.h"
#include "lockstep/error.h"

namespace lockstep::lane {
namespace {

using redis::parse_slots;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

// Stored in Redis by earlier runs, so these texts must always open.
constexpr std::string_view version_1 =
    R"({"version":1,"position":"p","templates":["a","b"],"slots":"0-9,11","replid":"r",)"
    R"("sweeps":{"paused":true,"owed":["b"],"pass":{"templates":["a"],"database":2,"cursor":"17"}}})";
constexpr std::string_view order_version_1 = R"({"version":1,"action":"start","templates":["a"]})";

TEST(Checkpoint, Version1Opens) {
  const Checkpoint expected{
      .position = "p",
      .templates = {"a", "b"},
      .slots = parse_slots("0-9,11"),
      .sweeps = {.owed = {"b"},
                 .owed_finally = true,
                 .pass = SweepPlan::Pass{.templates = {"a"}, .database = 2, .cursor = "17"},
                 .paused = true},
      .replid = "r"};
  EXPECT_EQ(decode_checkpoint(version_1), expected);
  EXPECT_EQ(encode(expected), version_1);
  EXPECT_EQ(encode(decode_sweep_order(order_version_1)), order_version_1);
}

TEST(Checkpoint, DamageIsAnError) {
  for (size_t size = 0; size < version_1.size(); ++size) {
    EXPECT_THROW(decode_checkpoint(version_1.substr(0, size)), Error);
  }
  for (const auto& [good, bad] : {std::pair<std::string, std::string>{":1,", ":2,"},
                                  {"\"17\"", "\"x\""},
                                  {":2,", ":70000,"},
                                  {"0-9", "0-99999"}}) {
    std::string text(version_1);
    EXPECT_THROW(decode_checkpoint(text.replace(text.find(good), good.size(), bad)), Error) << bad;
  }
}

TEST(Checkpoint, AnEarlyPassComesBackAsOwedWhole) {
  Checkpoint checkpoint;
  checkpoint.sweeps.request({"a"}, false);
  checkpoint.sweeps.start_pass();
  checkpoint.sweeps.pass->cursor = "5";
  EXPECT_EQ(decode_checkpoint(encode(checkpoint)).sweeps,
            (SweepPlan{.owed = {"a"}, .owed_finally = true}));
}

TEST(SweepPlan, ARequestDuringAPassGetsAnotherWholePass) {
  SweepPlan plan;
  plan.request({"a"}, true);
  plan.start_pass();
  plan.request({"a"}, true);
  EXPECT_TRUE(plan.pass) << "requests must not starve the pass";
  EXPECT_THAT(plan.owed, ElementsAre("a"));
}

TEST(SweepPlan, TheFinalRequestRestartsAnEarlyPass) {
  SweepPlan plan;
  plan.request({"a", "b"}, false);
  plan.start_pass();
  plan.request({"a"}, true);
  EXPECT_EQ(plan, (SweepPlan{.owed = {"a", "b"}, .owed_finally = true}));
}

redis::NodeState node(std::string_view owned, std::string_view migrating = "") {
  return {.is_master = true, .owned = parse_slots(owned), .migrating = parse_slots(migrating)};
}

TEST(SlotLedger, HandsOverACheckpointFromBeforeTheMoveBegan) {
  SlotLedger ledger;
  ledger.observe(node("0-9"), {});
  ledger.vouch(parse_slots("0-99"));
  EXPECT_THAT(ledger.observe(node("0-9", "0"), {.position = "before", .slots = ledger.settled()}),
              IsEmpty());
  EXPECT_EQ(ledger.settled(), parse_slots("1-9"));

  const auto handed =
      ledger.observe(node("2-9"), {.position = "during", .slots = ledger.settled()});
  EXPECT_THAT(handed, ElementsAre(Checkpoint{.position = "before", .slots = parse_slots("0")},
                                  Checkpoint{.position = "during", .slots = parse_slots("1")}));
}

TEST(SlotLedger, ASlotThatArrivesIsNotVouchedFor) {
  SlotLedger ledger;
  ledger.observe(node("0-9"), {});
  ledger.vouch(parse_slots("0-9"));
  ledger.observe(node("1-9"), {});
  ledger.observe(node("0-10"), {});
  EXPECT_EQ(ledger.unvouched(), parse_slots("0,10"));
  EXPECT_EQ(ledger.settled(), parse_slots("1-9"));
}

TEST(Handovers, GoToTheOwnerOfEachSlotOnce) {
  Handovers handovers;
  handovers.post({.slots = parse_slots("0-3")});
  EXPECT_THAT(handovers.take(parse_slots("2-9")),
              ElementsAre(Field(&Checkpoint::slots, parse_slots("2-3"))));
  EXPECT_THAT(handovers.take(parse_slots("0-9")),
              ElementsAre(Field(&Checkpoint::slots, parse_slots("0-1"))));
  EXPECT_THAT(handovers.take(parse_slots("0-9")), IsEmpty());
}

}  // namespace
}  // namespace lockstep::lane
