#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <span>

#include "lane/schedule.h"
#include "redis/slots.h"

namespace lockstep::daemon {

/// A batch on its way to the lanes.
struct Parcel {
  /// `room` holds the slots, and may be reused from one parcel to the next.
  Parcel(const change::Batch& contents, bool is_cluster, std::vector<uint16_t>& room);

  const change::Batch& batch;
  std::span<const uint16_t> slots;  ///< Of each key. Empty outside a cluster.
};

/// The bounded hand-over from the streams' threads to one lane's. While it is closed, batches pass
/// it by; the lane later replays them from its checkpoint.
class Inbox {
 public:
  enum class State {
    closed,
    open,
    finishing,  ///< The daemon is stopping, and nothing more will come.
  };

  /// Waits for room while the lane works. A lane that is stuck on its shard must hold up no other,
  /// so then the inbox closes, as it does if `stop` ends the wait. Returns whether the lane still
  /// listens to `stream`.
  bool deliver(const Parcel& parcel, lane::StreamId stream, const std::stop_token& stop);
  void end_replay(lane::StreamId stream);
  void finish();

  /// From now on, takes the keys in these slots.
  void listen(const redis::SlotSet& slots);
  /// Opens it, and names a new replay in place of any earlier one. The two go together, since only
  /// a replay makes up for what passed by.
  lane::StreamId expect_replay();
  void close();

  /// Waits until `deadline` or for a change of state. If `schedule` wants jobs, it also returns
  /// once it has given it some. It reports `finishing` only when it is empty.
  State wait(TimePoint deadline, lane::Schedule& schedule);

 private:
  lane::Job& tail(lane::StreamId stream);
  [[nodiscard]] bool listens_to(lane::StreamId stream) const;
  void close_locked();
  void note_step(bool caught_up);

  std::mutex mutex_;
  std::condition_variable filled_;
  std::condition_variable emptied_;
  std::deque<lane::Job> jobs_;
  size_t bytes_ = 0;
  redis::SlotSet slots_;
  lane::StreamId replay_ = lane::live_stream;
  bool open_ = false;
  bool finishing_ = false;
  bool finishing_seen_ = false;
  TimePoint lane_seen_at_;   // The far future while the lane is in wait().
  Duration slowest_step_{};  // The lane's longest recent time between two calls of wait().
  TimePoint slowest_step_at_;
};

}  // namespace lockstep::daemon
