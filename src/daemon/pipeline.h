#pragma once

#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "daemon/lane_driver.h"

namespace lockstep::daemon {

/// An active daemon: the live stream, and a lane for each master that it feeds.
///
/// The live stream always starts at the present. Each lane replays its own gap, so that neither a
/// shard that is far behind nor one that is dead delays a new change.
class Pipeline {
 public:
  /// Starts its threads, which wait for the servers.
  Pipeline(LaneContext& context, bool from_now);
  /// Finishes what is nearly due and saves the checkpoints.
  ~Pipeline() = default;

  /// All but the totals. Throws what has stopped it.
  [[nodiscard]] Status status() const;

  /// Whether the source has been heard from lately, as it is even when idle.
  [[nodiscard]] bool hears_source() const;

 private:
  using Lanes = std::vector<std::shared_ptr<LaneDriver>>;
  using Inboxes = std::vector<std::shared_ptr<Inbox>>;

  void run(const std::stop_token& stop);
  std::shared_ptr<const redis::Layout> await_layout(const std::stop_token& stop);
  void serve(const change::Position& start, std::shared_ptr<const redis::Layout> layout,
             const std::stop_token& stop);
  void follow(const change::Position& start, bool is_cluster, const std::stop_token& stop);
  void arrange_lanes(const std::shared_ptr<LaneHost>& host, const redis::Layout& layout,
                     bool is_first);
  Lanes set_lanes(Lanes lanes);
  static void finish(const Lanes& lanes, Duration wait_for_repeats);
  void fail(const Error& error);

  LaneContext& context_;
  const bool from_now_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Inboxes> inboxes_ = std::make_shared<Inboxes>();
  change::Position latest_;
  TimePoint heard_at_ = Clock::now();
  Duration source_lag_{};  // At that moment.
  std::optional<Error> error_;
  Lanes lanes_;
  std::jthread thread_;
};

}  // namespace lockstep::daemon
