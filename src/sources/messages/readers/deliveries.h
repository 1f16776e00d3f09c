#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "change/source.h"

namespace lockstep::messages {

/// Counts a RabbitMQ consumer's messages, and decides which to acknowledge. The broker keeps a
/// message until every shard's checkpoint has passed it, and that is all the replay there is. Safe
/// from many threads.
///
/// A position is "rabbitmq/1 <run> <messages so far>", and means nothing to another run.
class Deliveries {
 public:
  enum class Gap {
    none,         ///< Nothing has come since.
    redelivered,  ///< The broker has it all, and will send it again on a new connection.
    lost,         ///< Some of it is acknowledged.
  };

  void start_run();
  /// The broker sends again whatever earlier connections did not acknowledge.
  void start_connection();
  /// Counts the message with this tag, and those before it.
  void take(uint64_t tag);
  [[nodiscard]] change::Position position() const;

  /// The tag to acknowledge up to, if there is a new one, given each shard's stored position.
  std::optional<uint64_t> finish(std::span<const change::Position> checkpoints);

  /// A shard lacks what came after `from`. If the broker has it, this connection acknowledges no
  /// more and must be replaced.
  Gap rewind(const change::Position& from);
  [[nodiscard]] bool wants_new_connection() const;

  [[nodiscard]] bool covers(const change::Position& a, const change::Position& b) const;

 private:
  /// Zero for a position of another run.
  [[nodiscard]] uint64_t count_in(const change::Position& position) const;

  mutable std::mutex mutex_;
  std::string prefix_;
  uint64_t taken_ = 0;
  uint64_t acknowledged_ = 0;
  uint64_t before_connection_ = 0;
  bool wants_new_connection_ = false;
};

}  // namespace lockstep::messages
