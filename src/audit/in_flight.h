#pragma once

#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "change/source.h"
#include "lane/checkpoint.h"
#include "values/context.h"

namespace lockstep::audit {

/// Tells whether a delete is still owed for keys that differ from their rows.
///
/// Comparing twice cannot tell: a row that goes A, B, A, B can show the same difference each time,
/// from two changes that are both in flight. The binlog can. Every change before a shard's
/// checkpoint has been deleted, so a key is stale if it differs after the checkpoint was read and
/// no change since the checkpoint names it.
class InFlight {
 public:
  enum class Owed {
    nothing,
    delete_soon,
    delete_overdue,  ///< The change is older than `max_lag`.
  };
  struct Question {
    uint16_t database;
    std::string_view key;
    std::span<const std::string> tags;
  };

  /// How long an application that has no daemon gets for its own deletes.
  static constexpr Duration grace = 1s;

  InFlight(const values::Context& context, change::Source& source, std::stop_token stop)
      : context_(context), source_(source), stop_(std::move(stop)) {}

  /// Call it at least `grace` before the first mark(). Throws Error.
  void prepare();

  /// Reads the checkpoints. Call it before the keys and their rows are read. Throws Error.
  void mark();

  /// Call it after they are read. Throws Error.
  std::vector<Owed> ask(std::span<const Question> questions);

 private:
  struct Mark {
    redis::SlotSet slots;
    std::optional<lane::Checkpoint> checkpoint;
  };
  struct Moment {
    change::Position position;
    TimePoint at;
  };

  [[nodiscard]] std::vector<change::Position> starts() const;
  [[nodiscard]] bool awaits_lane(const Question& question) const;

  const values::Context& context_;
  change::Source& source_;
  std::stop_token stop_;
  std::vector<Mark> marks_;
  // In place of a missing checkpoint: a position that is at least `grace` old, and a newer one.
  std::optional<change::Position> recent_;
  std::optional<Moment> latest_;
};

}  // namespace lockstep::audit
