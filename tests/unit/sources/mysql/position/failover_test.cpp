#include "sources/mysql/position/failover.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"

namespace lockstep::position {
namespace {

using binlog::GtidSet;
using F = Failover;

struct Speller {
  std::string operator()(const F::Inspect& action) const { return "inspect " + action.former; }
  std::string operator()(const F::FindPresent& /*action*/) const { return "find present"; }
  std::string operator()(const F::SwitchedOver& /*action*/) const { return "switched over"; }
  std::string operator()(const F::Reconnect& /*action*/) const { return "reconnect"; }
  std::string operator()(const F::Start& action) const {
    return action.by_gtid ? "start by GTID" : "start";
  }
  std::string operator()(const F::Sweep& action) const {
    return fmt::format("sweep ({})", name_of(action.cause));
  }
};

std::string told(Failover& failover, const F::Event& event) {
  std::vector<std::string> words;
  for (const F::Action& action : failover.on(event)) words.push_back(std::visit(Speller(), action));
  return join(words, ", ");
}

constexpr std::string_view on_seven = "binlog/1 7 0-7-10 100 500 b.000002";

std::string after_moving(const std::string& state, const std::optional<Demotion>& demotion,
                         std::string_view from = on_seven) {
  Failover failover(from);
  EXPECT_EQ(told(failover, F::Connected{"8"}), "inspect 7");
  return told(failover, F::Inspected{{.binlog_state = state}, demotion});
}

std::string closing_the_gap(Failover& failover, const std::string& server = "7") {
  const Bookmark present{server, {"b.000009", 4}};
  EXPECT_EQ(told(failover, F::Connected{server}), "find present");
  std::string actions = told(failover, F::PresentFound{present});
  EXPECT_EQ(failover.bookmark().text(), present.text());
  EXPECT_EQ(told(failover, F::Connected{server}), "start");
  return actions;
}

TEST(Failover, WhatTheSuccessorDidNotLogMustHaveBeenRead) {
  const auto after = [](const char* logged, const char* applied) {
    Failover failover(on_seven);
    told(failover, F::Connected{"8"});
    return told(failover, F::Inspected{{.binlog_state = logged, .applied = applied},
                                       Demotion{"b.000002", GtidSet::parse(applied)}});
  };
  EXPECT_EQ(after("0-8-11", "0-7-10"), "switched over, start by GTID");
  EXPECT_EQ(after("0-7-12", "0-7-12"), "switched over, start by GTID");
  EXPECT_EQ(after("0-8-13", "0-7-12"), "find present");
  EXPECT_EQ(after("0-7-10,0-8-13", "0-7-12"), "find present");
  EXPECT_EQ(after("0-8-11", "0-7-9"), "find present");
}

TEST(Failover, OnlyADemotionThatTheSuccessorHasCaughtUpWithSweepsNothing) {
  const auto demoted = [](const char* file, const char* gtids) {
    return Demotion{file, GtidSet::parse(gtids)};
  };
  const std::string swept = "sweep (failover), start by GTID";
  EXPECT_EQ(after_moving("0-7-12,0-8-13", demoted("b.000002", "0-7-12")),
            "switched over, start by GTID");
  EXPECT_EQ(after_moving("0-7-12", std::nullopt), swept);
  EXPECT_EQ(after_moving("0-7-11,0-8-13", demoted("b.000002", "0-7-12")), swept);
  EXPECT_EQ(after_moving("0-7-12", demoted("b.000003", "0-7-12")), swept) << "it restarted";
  EXPECT_EQ(after_moving("0-7-12", demoted("b.000002", "0-7-9")), swept) << "it wrote since";
}

TEST(Failover, ASuccessorThatCannotResumeIsFollowedFromThePresent) {
  EXPECT_EQ(after_moving("0-7-9,0-8-20", std::nullopt), "find present");
  EXPECT_EQ(after_moving("0-7-12", std::nullopt, "binlog/1 7 - 100 500 b.000002"), "find present");
}

TEST(Failover, AGapOutlivesLostLinksAndIsSweptOnce) {
  Failover failover("binlog/9 of a later version");
  EXPECT_EQ(told(failover, F::Connected{"7"}), "find present");
  EXPECT_EQ(failover.bookmark().server, "");
  EXPECT_EQ(closing_the_gap(failover, "8"), "sweep (start), start");
}

TEST(Failover, ARefusalIsExplainedByTheFilesThatAreLeft) {
  const auto refused = [](std::vector<binlog::FilePosition> files) {
    Failover failover(on_seven);
    EXPECT_EQ(told(failover, F::Connected{"7"}), "start");
    EXPECT_EQ(told(failover, F::Refused{"no", std::move(files)}), "reconnect");
    return closing_the_gap(failover);
  };
  EXPECT_EQ(refused({{"b.000003", 900}}), "sweep (purged), start");
  EXPECT_EQ(refused({{"b.000002", 900}}), "sweep (bad_event), start");
  EXPECT_EQ(refused({{"b.000002", 400}}), "sweep (failover), start");
  EXPECT_EQ(refused({{"b.000001", 900}}), "sweep (failover), start");
}

TEST(Failover, ACrashSweepsAndGoesOnButAReplacedFileOrNonsenseIsAGap) {
  Failover failover(on_seven);
  EXPECT_EQ(told(failover, F::Connected{"7"}), "start");
  EXPECT_EQ(told(failover, F::FileBegan{{.created_at = 100}, {"b.000002", 500}}), "");
  EXPECT_EQ(
      told(failover, F::FileBegan{{.created_at = 200, .server_started = true}, {"b.000003", 256}}),
      "sweep (failover)");
  EXPECT_EQ(told(failover, F::Connected{"7"}), "start");
  EXPECT_EQ(told(failover, F::FileBegan{{.created_at = 300}, {"b.000003", 256}}), "reconnect");
  EXPECT_EQ(closing_the_gap(failover), "sweep (failover), start");
  EXPECT_EQ(told(failover, F::Garbled{"junk"}), "reconnect");
  EXPECT_EQ(closing_the_gap(failover), "sweep (bad_event), start");
}

TEST(History, OnMariaDbEachServersOwnNumberCounts) {
  const History history{.binlog_state = "0-1-10,0-2-12,1-1-3"};
  for (const char* held : {"", "0-1-9,1-1-3", "0-2-12"}) {
    EXPECT_TRUE(history.has(GtidSet::parse(held))) << held;
  }
  for (const char* lacked : {"0-1-11", "0-3-1", "0-1-9,2-1-1", "0-12-1"}) {
    EXPECT_FALSE(history.has(GtidSet::parse(lacked))) << lacked;
  }
}

TEST(Demotions, OneIsForgottenOnlyWhenItsServerIsWritableAgain) {
  Demotions demotions;
  demotions.note("7", Demotion{"b.1"});
  demotions.note("8", std::nullopt);
  EXPECT_TRUE(demotions.of("7", "8"));
  EXPECT_FALSE(demotions.of("8", "8"));
  demotions.note("7", std::nullopt);
  EXPECT_FALSE(demotions.of("7", "8"));
}

TEST(Demotions, OneSaysNothingOfThePrimaryAfterTheNext) {
  Demotions demotions;
  demotions.note("7", Demotion{"b.1"});
  demotions.note("8", std::nullopt);
  EXPECT_FALSE(demotions.of("7", "9"));
  demotions.note("9", std::nullopt);
  EXPECT_FALSE(demotions.of("7", "9"));
}

}  // namespace
}  // namespace lockstep::position
