#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>

#include "base/time.h"

namespace lockstep {

/// Spreads work evenly at a rate. It never sleeps; it says when to go. Safe from many threads.
class Pacer {
 public:
  /// A rate of 0 means no limit.
  explicit Pacer(double per_second) : per_second_(per_second) {}

  [[nodiscard]] double per_second() const { return per_second_; }

  /// How many units to do at once: a twentieth of a second's worth, between 1 and `most`.
  [[nodiscard]] size_t step(size_t most) const {
    if (per_second_ == 0) return most;
    return std::clamp<size_t>(static_cast<size_t>(per_second_ / 20), 1, most);
  }

  /// Books `count` units and returns when they may start.
  TimePoint book(size_t count, TimePoint now) {
    if (per_second_ == 0) return now;
    const std::chrono::duration<double> cost(static_cast<double>(count) / per_second_);
    const std::scoped_lock lock(mutex_);
    const TimePoint start = std::max(now, free_at_);
    free_at_ = start + std::chrono::duration_cast<Duration>(cost);
    return start;
  }

  /// Books `count` units that are done already, and returns when the caller may do more.
  TimePoint spend(size_t count, TimePoint now) {
    book(count, now);
    return book(0, now);
  }

 private:
  double per_second_;
  std::mutex mutex_;
  TimePoint free_at_;
};

}  // namespace lockstep
