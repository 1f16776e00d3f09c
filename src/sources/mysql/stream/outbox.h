#pragma once

#include <optional>

#include "change/batch_builder.h"
#include "sources/mysql/position/bookmark.h"
#include "sources/mysql/stream/replica_watcher.h"

namespace lockstep::stream {

/// The batch that is being filled, all of it visible already.
class Outbox {
 public:
  /// A place that the position can be held at.
  struct Held {
    change::Position position;
    std::optional<WallClock::time_point> committed_at;
    uint64_t number = 0;  ///< A later place has a higher one.
  };

  /// `bookmark` is read whenever a position is due. `replicas` may be null.
  Outbox(const change::Sink& sink, const position::Bookmark& bookmark, ReplicaWatcher* replicas)
      : sink_(sink), bookmark_(bookmark), replicas_(replicas) {}

  /// The batch, handed over first if it is full.
  change::Batch& batch() {
    if (builder_.is_full()) hand_over(false);
    return builder_.batch();
  }

  /// Work that is added from now on was seen to be visible at `when`, and belongs to `gtid`.
  void admit(TimePoint when, const std::optional<binlog::Gtid>& gtid);

  /// Asks for a sweep that waits for no transaction.
  void sweep_now(rules::SweepCause cause, std::span<const rules::RuleIndex> rules,
                 std::string_view reason);

  /// When the transaction being read was committed, by the primary's clock; nothing if the stream
  /// is idle.
  void set_commit_time(std::optional<WallClock::time_point> time) {
    builder_.batch().committed_at = time ? std::optional(*time + clock_offset_) : std::nullopt;
  }
  void set_server(const std::string& server) { builder_.batch().server = server; }
  /// How far this machine's clock is ahead of the primary's.
  void set_clock_offset(WallClock::duration offset) { clock_offset_ = offset; }

  /// Work of the transaction that is being read will come later. Until release(), the position
  /// stays before it, and the lag counts from its commit.
  void hold();
  void release() { held_.reset(); }

  /// The place before the transaction that is being read, or the one that is held already.
  [[nodiscard]] Held place();
  /// A second hold, which moves on from one cascade to the next. Null ends it.
  void hold_for_cascade(const Held* oldest);

  /// Hands the batch over if it has work, or if a position is due.
  void flush();
  /// Hands it over only if a position is due.
  void tick();
  /// Hands it over with a position.
  void finish() { hand_over(true); }

  [[nodiscard]] bool has_work() const { return builder_.has_work(); }

 private:
  void hand_over(bool force_position);

  const change::Sink& sink_;
  const position::Bookmark& bookmark_;
  ReplicaWatcher* replicas_;
  change::BatchBuilder builder_;
  std::optional<binlog::Gtid> admitted_;
  std::optional<Held> held_;
  std::optional<Held> held_for_cascade_;
  uint64_t places_ = 0;
  binlog::GtidSet awaited_;
  WallClock::duration clock_offset_{};
};

}  // namespace lockstep::stream
