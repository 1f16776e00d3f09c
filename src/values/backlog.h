#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/time.h"

namespace lockstep::values {

/// Keys that wait for a refresh, oldest first. A key that waits already is not added again, so a
/// hot one costs one load however often it changes. Safe from many threads.
class Backlog {
 public:
  struct Item {
    size_t value;  ///< The place of its rule among those with a select.
    std::string key;

    auto operator<=>(const Item&) const = default;
  };

  explicit Backlog(size_t most_bytes) : most_bytes_(most_bytes) {}

  /// Returns how many found no room.
  size_t add(std::vector<Item> items);

  /// Takes up to `most`, waiting up to `patience` for the first. A key that changes from now on
  /// is added anew.
  std::vector<Item> take(size_t most, Duration patience, const std::stop_token& stop);

  [[nodiscard]] size_t size() const;

 private:
  const size_t most_bytes_;
  mutable std::mutex mutex_;
  std::condition_variable_any added_;
  std::set<Item> items_;
  std::deque<std::set<Item>::iterator> order_;
  size_t bytes_ = 0;
};

}  // namespace lockstep::values
