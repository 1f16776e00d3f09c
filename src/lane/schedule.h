#pragma once

#include <deque>
#include <optional>

#include "lane/job.h"

namespace lockstep::lane {

/// Decides what a lane deletes next, and how far its checkpoint may go. Jobs pass in order through
/// their first delete and their second; the position is that of the last one through both.
class Schedule {
 public:
  /// Part of one job.
  struct Step {
    const Job* job;
    size_t begin;
    size_t end;
    bool is_second;
    bool is_final;  ///< No later delete of these keys follows.
  };

  explicit Schedule(Duration second_delete) : delay_(second_delete) {}

  /// Goes back to `from`. Until `replay` has ended, only its positions count.
  void rewind(change::Position from, StreamId replay);

  /// False while jobs are unfinished or too many second deletes wait, which pushes back on the
  /// stream.
  [[nodiscard]] bool wants_jobs() const;
  void add(Job job);

  /// At most `most_keys` deletes that are due. It stays valid until done() or add().
  std::optional<Step> next(TimePoint now, size_t most_keys);
  /// Call once Redis has acknowledged the step.
  void done(const Step& step);

  /// Makes the final request of a sweep whose early one the lane has made of its own accord.
  void repeat_later(change::SweepRequest request, TimePoint now);
  /// Forgets the final requests of sweeps whose early ones were made.
  void cancel_sweeps();

  /// When next() may have something, if no job is added.
  [[nodiscard]] TimePoint next_due(TimePoint now) const;
  /// The oldest job whose first delete is still to come, or null.
  [[nodiscard]] const Job* oldest() const;
  [[nodiscard]] bool empty() const { return first_.jobs.empty() && second_.jobs.empty(); }
  [[nodiscard]] bool replaying() const { return replay_ != live_stream; }
  [[nodiscard]] const change::Position& position() const { return position_; }

 private:
  struct Stage {
    std::deque<Job> jobs;
    size_t keys_done = 0;  // Of the front job.
  };

  [[nodiscard]] TimePoint second_due(const Job& job) const;
  void await_second(Job job);
  void retire();

  Duration delay_;
  Stage first_;
  Stage second_;
  size_t second_bytes_ = 0;
  bool front_needs_second_ = false;
  bool seconds_turn_ = false;
  StreamId replay_ = live_stream;
  change::Position position_;
};

}  // namespace lockstep::lane
