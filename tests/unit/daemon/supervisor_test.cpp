#include "daemon/supervisor.h"

#include <gmock/gmock.h>

#include "base/errors.h"

namespace lockstep::daemon {
namespace {

/// Does one step for each service that is run, and stops after the last.
class SupervisorTest : public testing::Test {
 protected:
  using Step = std::function<void(bool& started)>;

  struct Scripted : Service {
    explicit Scripted(Step what) : step(std::move(what)) {}
    void run(const std::stop_token& /*stop*/) override { step(started); }
    [[nodiscard]] bool has_started() const override { return started; }
    [[nodiscard]] Status status() const override { return {}; }

    Step step;
    bool started = false;
  };

  Supervisor::Make named(char name) {
    return [this, name](const std::stop_token&) {
      made += name;
      if (made.size() == steps.size()) stop.request_stop();
      return std::make_unique<Scripted>(steps.at(made.size() - 1));
    };
  }

  Step reloads(char name, bool has_started = true) {
    return [this, name, has_started](bool& started) {
      started = has_started;
      supervisor.reload(named(name));
    };
  }

  static Step fails(bool has_started) {
    return [has_started](bool& started) {
      started = has_started;
      throw invalid("no such column");
    };
  }

  const Step runs = [](bool& started) { started = true; };
  std::vector<Step> steps;
  std::string made;
  std::stop_source stop;
  Supervisor supervisor{named('a')};
};

TEST_F(SupervisorTest, RulesThatFailTheirChecksGiveWayToTheLastThatPassed) {
  steps = {reloads('b'), reloads('c'), fails(false), runs};
  supervisor.run(stop.get_token());
  EXPECT_EQ(made, "abcb");
}

TEST_F(SupervisorTest, RulesWhoseChecksWereCutShortAreNotFallenBackOn) {
  steps = {reloads('b'), reloads('c', /*has_started=*/false), fails(false), runs};
  supervisor.run(stop.get_token());
  EXPECT_EQ(made, "abca");
}

TEST_F(SupervisorTest, AFaultAfterTheChecksIsNoFaultOfTheReload) {
  steps = {reloads('b'), fails(true), runs};
  EXPECT_THROW(supervisor.run(stop.get_token()), Error);
  supervisor.run(stop.get_token());
  EXPECT_EQ(made, "abb");
}

}  // namespace
}  // namespace lockstep::daemon
