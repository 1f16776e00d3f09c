#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>

#include "lane/key_scan.h"

namespace lockstep::audit {

/// Told which of a comparison's keys may stay.
using Answer = std::function<void(std::vector<bool> is_right)>;

/// The comparisons that wait for a check's thread: at most one for each lane.
class ComparisonQueue {
 public:
  using Entry = std::pair<lane::Comparison, Answer>;

  void add(lane::Comparison keys, Answer answer) {
    const std::scoped_lock lock(mutex_);
    waiting_.emplace_back(std::move(keys), std::move(answer));
    added_.notify_one();
  }

  /// Waits for the next one, or for the stop.
  std::optional<Entry> take(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!added_.wait(lock, stop, [&] { return !waiting_.empty(); })) return std::nullopt;
    Entry entry = std::move(waiting_.front());
    waiting_.pop_front();
    return entry;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<Entry> waiting_;
};

}  // namespace lockstep::audit
