#pragma once

#include <atomic>

#include "queue/broker/held_entries.h"

namespace lockstep::queue::broker {

/// A bound on the entries that a consumer keeps in memory.
class Window {
 public:
  static constexpr size_t most_entries = 2000;
  static constexpr size_t most_bytes = size_t{4} << 20;

  void add(size_t bytes) {
    ++entries_;
    bytes_ += bytes;
  }
  [[nodiscard]] bool has_room() const { return entries_ < most_entries && bytes_ < most_bytes; }

 private:
  size_t entries_ = 0;
  size_t bytes_ = 0;
};

/// What the consumers of one kind share with their store.
struct Shared {
  Shared(Transport& link, Kind kind) : transport(link), held(link, kind) {}

  Transport& transport;
  HeldEntries held;
  /// When the oldest entry that a consumer holds was queued.
  std::atomic<WallClock::time_point> oldest = WallClock::time_point::max();
};

inline constexpr Duration idle_wait = 100ms;

std::unique_ptr<Consumer> consume_deletes(Shared& shared);
std::unique_ptr<Consumer> consume_writes(Shared& shared);

}  // namespace lockstep::queue::broker
