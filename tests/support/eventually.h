#pragma once

#include <algorithm>
#include <thread>

#include "base/time.h"

namespace lockstep::test {

/// Polls until `condition` holds: EXPECT_TRUE(eventually([&] { return ...; })). The deadline is
/// generous because only a failing test waits for it.
template <typename Condition>
[[nodiscard]] bool eventually(const Condition& condition, Duration patience = 2min) {
  const TimePoint deadline = Clock::now() + patience;
  for (Duration pause = 1ms; !condition(); pause = std::min<Duration>(pause * 2, 50ms)) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace lockstep::test
