#pragma once

#include <deque>

#include "base/backoff.h"
#include "daemon/context.h"
#include "daemon/shard_link.h"
#include "lockstep/queue.h"

namespace lockstep::daemon {

/// Sees a lane's deletes through. Those that have moved follow their redirects; those that fail go
/// to the retry queue, and hold the checkpoint back until they are done or an operator drops them.
class Eraser {
 public:
  Eraser(LaneContext& context, ShardLink& link) : context_(context), link_(link) {}

  /// If the shard fails, queues the keys and throws.
  void erase(std::span<const rules::Key> keys);

  /// When the cap on deletes allows more.
  [[nodiscard]] TimePoint free_at() const { return free_at_; }

  /// Asks the queue how its deletes went. Returns whether the checkpoint may move.
  bool settle(TimePoint now);

  /// True once, after a while, if the queue did not take some deletes. Only a replay from the held
  /// checkpoint can make those again.
  bool wants_replay(TimePoint now);

 private:
  void redirect(std::span<const rules::Key> keys);
  void enqueue(std::span<const rules::Key> keys, std::string_view cause);

  LaneContext& context_;
  ShardLink& link_;
  TimePoint free_at_;
  std::deque<Ticket> tickets_;
  TimePoint next_poll_at_;
  std::optional<TimePoint> replay_at_;
  Backoff replay_backoff_{5s, 10min};
};

}  // namespace lockstep::daemon
