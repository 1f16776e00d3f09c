#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "queue/message.h"

namespace lockstep::queue {

enum class Kind { deletes, write };

enum class State {
  pending,
  parked,  ///< A write that waits for an earlier one with its key.
  dead,
};

/// A message in a queue, with what has happened to it so far.
struct Entry {
  std::string id;
  Kind kind = Kind::deletes;
  State state = State::pending;
  std::string order_key;
  WallClock::time_point queued_at;
  WallClock::time_point due;
  uint32_t attempts = 0;
  std::string cause;       ///< Why the last attempt failed.
  bool transient = false;  ///< The cause was an outage, so trying again may help.
  std::string body;        ///< The encoded message, which may be malformed.
};

/// Makes the entries of one producer. Their ids are "<producer>-<serial>", and their `queued_at`
/// never repeats or goes back. Safe from many threads.
class Producer {
 public:
  Producer();

  /// Throws as encode() does.
  Entry make_entry(const Message& message);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// How many entries it has made, which is the next serial.
  [[nodiscard]] uint64_t issued() const { return issued_; }
  /// The serial in `id`, if this producer issued it.
  [[nodiscard]] std::optional<uint64_t> serial_of(std::string_view id) const;

 private:
  std::string name_;
  std::atomic<uint64_t> issued_ = 0;
  std::atomic<int64_t> last_micros_ = 0;
};

/// The name of the producer that issued `id`.
std::string_view producer_of(std::string_view id);

}  // namespace lockstep::queue
