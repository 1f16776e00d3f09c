#pragma once

#include <functional>
#include <stop_token>
#include <string_view>

#include "base/pacer.h"

namespace lockstep::values {

/// Waits until `pacer` allows `count` more. Returns false if stopped first.
inline bool wait_turn(Pacer& pacer, size_t count, const std::stop_token& stop) {
  const TimePoint now = Clock::now();
  const TimePoint start = pacer.book(count, now);
  return start <= now ? !stop.stop_requested() : sleep_for(start - now, stop);
}

/// Told how far a step has come. `total` is an estimate, or 0 if there is none.
using OnProgress = std::function<void(std::string_view step, uint64_t done, uint64_t total)>;

/// How a long job runs.
struct Pace {
  Pacer& pacer;
  std::stop_token stop;
  OnProgress on_progress = [](std::string_view, uint64_t, uint64_t) {};
};

}  // namespace lockstep::values
