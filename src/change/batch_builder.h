#pragma once

#include <span>
#include <string_view>

#include "change/source.h"

namespace lockstep::change {

/// Adds to the batch's one request of that cause and removal, which keeps its first reason. Asking
/// again for the same allocates nothing.
void request_sweep(Batch& batch, rules::SweepCause cause, std::span<const rules::RuleIndex> rules,
                   std::string_view reason, const std::optional<Removal>& removal = std::nullopt);

/// The batch that a source is filling. It is reused, and so stops allocating.
class BatchBuilder {
 public:
  static constexpr size_t max_keys = 2048;
  static constexpr size_t max_bytes = size_t{256} << 10;
  /// A little less than an idle source's heartbeat, so that each of those brings a position.
  static constexpr Duration position_period = 180ms;

  Batch& batch() { return batch_; }

  [[nodiscard]] bool is_full() const {
    return batch_.keys.size() >= max_keys || batch_.keys.bytes() >= max_bytes;
  }
  [[nodiscard]] bool has_work() const { return !batch_.keys.empty() || !batch_.sweeps.empty(); }
  [[nodiscard]] bool wants_position(TimePoint now) const { return now >= position_due_; }

  /// Gives the batch to `sink` and empties it. Its `visible_at` and `committed_at` stay.
  void hand_over(const Sink& sink, TimePoint now);

 private:
  Batch batch_;
  TimePoint position_due_;
};

}  // namespace lockstep::change
