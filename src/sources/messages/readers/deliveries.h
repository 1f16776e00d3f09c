#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "change/source.h"

namespace lockstep::messages {

/// What a RabbitMQ queue has delivered and not every shard has stored. It keeps those messages'
/// work for replays, since a quorum queue drops a message that it has had to send too often, and
/// decides which to acknowledge. No I/O; safe from many threads.
///
/// A position is "rabbitmq/1 <run> <messages so far>", and means nothing to another run.
class Deliveries {
 public:
  /// Past `most_bytes` the oldest keys are forgotten, and a replay sweeps their rules instead.
  Deliveries(std::vector<rules::RuleIndex> all_rules, size_t most_bytes)
      : all_rules_(std::move(all_rules)), most_bytes_(most_bytes) {}

  void start_run(std::string_view name);
  /// The broker sends again whatever earlier connections did not acknowledge.
  void start_connection();

  /// Keeps `batch`, the work of this connection's messages up to `tag`. Returns false if it has
  /// had to forget some.
  bool add(const change::Batch& batch, uint64_t tag);
  /// The present.
  change::Position mark();

  /// Lets go of what lies before every shard's checkpoint.
  void finish(std::span<const change::Position> checkpoints);
  /// The tag to acknowledge up to, if there is a new one.
  std::optional<uint64_t> take_acknowledgement();
  /// On this connection.
  [[nodiscard]] uint64_t unacknowledged() const;

  // As in change::Source.
  void replay(const change::Position& from, const change::Sink& sink,
              const std::stop_token& stop) const;
  void reread(const change::Position& from, const change::Position& until, const change::Sink& sink,
              const std::stop_token& stop) const;
  [[nodiscard]] bool covers(const change::Position& a, const change::Position& b) const;

 private:
  /// The work of the messages after the previous piece's, up to `end`.
  struct Piece {
    uint64_t end = 0;
    change::Batch batch;
    size_t bytes = 0;
  };

  /// Zero for a position of another run.
  [[nodiscard]] uint64_t count_in(const change::Position& position) const;
  void forget_oldest();
  void drop_oldest();
  /// The next work after `count` messages, or none at the present. A replay needs those that are
  /// finished too: its shard has lost them.
  [[nodiscard]] Piece piece_after(uint64_t count, bool is_replay) const;
  void deliver(uint64_t from, uint64_t until, bool is_replay, const change::Sink& sink,
               const std::stop_token& stop) const;

  const std::vector<rules::RuleIndex> all_rules_;
  const size_t most_bytes_;
  mutable std::mutex mutex_;
  std::string prefix_;
  uint64_t taken_ = 0;
  uint64_t finished_ = 0;
  uint64_t acknowledged_ = 0;
  uint64_t before_connection_ = 0;
  std::deque<Piece> pieces_;
  bool last_is_open_ = false;
  size_t bytes_ = 0;
  Piece forgotten_;  // A sweep that stands for the pieces before the first.
};

}  // namespace lockstep::messages
