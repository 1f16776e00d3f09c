#pragma once

#include <atomic>
#include <cstdint>

namespace lockstep::cache {

class Counter {
 public:
  /// Returns the new count.
  uint64_t add(uint64_t count = 1) {
    return count_.fetch_add(count, std::memory_order_relaxed) + count;
  }
  [[nodiscard]] uint64_t read() const { return count_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> count_ = 0;
};

/// See CacheStats.
struct Counters {
  Counter hits;
  Counter misses;
  Counter loads;
  Counter waits;
  Counter refused_fills;
  Counter foreign_values;
  Counter redis_failures;
  Counter queued_writes;
  Counter failed_writes;
  Counter undecodable_values;
  Counter failed_deletes;
};

}  // namespace lockstep::cache
