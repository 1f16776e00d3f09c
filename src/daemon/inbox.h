#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <span>

#include "lane/messages.h"

namespace lockstep::daemon {

/// A batch on its way to the lanes.
struct RoutedBatch {
  /// `room` holds the slots, and may be reused from one batch to the next.
  RoutedBatch(const change::Batch& contents, bool is_cluster, std::vector<uint16_t>& room);

  const change::Batch& batch;
  std::span<const uint16_t> slots;  ///< Of each key. Empty outside a cluster.
};

/// The hand-over from other threads to one lane's. Each stream has a bound of its own, so a replay
/// never holds up the live stream. While it is closed, batches pass it by; the lane later replays
/// them from its checkpoint.
class Inbox {
 public:
  /// Whether the lane takes a stream's jobs now.
  using Wants = std::function<bool(lane::StreamId)>;

  /// Waits for room while the lane works. A lane that is stuck on its shard must hold up no other,
  /// so then the inbox closes. Returns whether the lane still listens to that stream.
  bool deliver(const RoutedBatch& routed, lane::StreamId id, const std::stop_token& stop);
  void end(lane::StreamId id);
  /// What another thread has done for the lane.
  void post(lane::Event outcome);
  /// Nothing more will come. The lane hears it after the live stream's last job.
  void finish(TimePoint deadline);

  /// From now on, takes the live stream's keys in these slots.
  void open(const redis::SlotSet& slots);
  void listen(const redis::SlotSet& slots);
  void expect(const lane::Replay& replay);
  [[nodiscard]] bool expects(lane::StreamId id) const;
  void close();

  /// Waits until `deadline` for events that the lane wants, and adds them. Returns false if closed.
  bool wait(TimePoint deadline, const Wants& wants, std::vector<lane::Event>& events);

 private:
  struct Stream {
    std::deque<lane::Job> jobs;
    size_t bytes = 0;

    lane::Job& tail(lane::StreamId id);
  };

  [[nodiscard]] bool has_news(const Wants& wants) const;
  void close_locked();
  void note_step(bool caught_up);

  mutable std::mutex mutex_;
  std::condition_variable filled_;
  std::condition_variable emptied_;
  bool is_open_ = false;
  std::map<lane::StreamId, Stream> streams_;  // Those that the lane listens to.
  std::vector<lane::Event> outcomes_;
  std::optional<TimePoint> finish_by_;
  redis::SlotSet slots_;
  TimePoint lane_seen_at_;   // The far future while the lane is in wait().
  Duration slowest_step_{};  // The lane's longest recent time between two calls of wait().
  TimePoint slowest_step_at_;
};

}  // namespace lockstep::daemon
