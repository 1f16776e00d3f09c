#pragma once

#include <cstdint>

#include "change/source.h"

namespace lockstep::lane {

/// Tells a lane's replays from each other and from the live stream.
using StreamId = uint64_t;
inline constexpr StreamId live_stream = 0;

/// One lane's share of consecutive batches of one stream.
struct Job {
  change::Batch batch;
  StreamId stream = live_stream;
  TimePoint first_visible_at;
  bool ends_replay = false;

  /// Whether a later batch of `later_stream` may join it.
  [[nodiscard]] bool has_room(StreamId later_stream) const {
    constexpr size_t most_keys = 2048;
    constexpr size_t most_sweeps = 64;
    return stream == later_stream && !ends_replay && batch.keys.size() < most_keys &&
           batch.sweeps.size() < most_sweeps;
  }

  [[nodiscard]] bool has_work() const { return !batch.keys.empty() || !batch.sweeps.empty(); }

  /// Takes in a later batch, with those of its keys whose index `wanted` accepts.
  template <typename Wanted>
  void absorb(const change::Batch& later, const Wanted& wanted) {
    if (!has_work()) {
      first_visible_at = later.visible_at;
      batch.committed_at = later.committed_at;
    }
    for (size_t i = 0; i < later.keys.size(); ++i) {
      if (wanted(i)) batch.keys.add(later.keys[i]);
    }
    batch.sweeps.insert(batch.sweeps.end(), later.sweeps.begin(), later.sweeps.end());
    if (later.position) batch.position = later.position;
    if (later.keys.empty() && later.sweeps.empty()) return;
    batch.visible_at = std::max(batch.visible_at, later.visible_at);
    if (later.replicated_at) batch.replicated_at = later.replicated_at;
  }

  [[nodiscard]] size_t bytes() const {
    constexpr size_t bytes_a_sweep = 256;
    return sizeof(Job) + batch.keys.bytes() + batch.sweeps.size() * bytes_a_sweep +
           (batch.position ? batch.position->size() : 0);
  }
};

}  // namespace lockstep::lane
