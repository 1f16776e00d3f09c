#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "queue/broker/transport.h"

namespace lockstep::queue::broker {

/// Where entries of one kind wait outside their inbox, so that they block nothing: dead letters,
/// writes that have failed, and the writes parked behind either. It is a log in which the last
/// record of each slot counts. Safe from many threads.
class HeldEntries {
 public:
  /// This bounds the memory of a census. What does not fit stays in the inbox.
  static constexpr size_t capacity = 100'000;

  struct Summary {
    uint64_t fingerprint = 0;
    uint64_t key_hash = 0;
    WallClock::time_point queued_at;
    uint32_t bytes = 0;
    State state = State::pending;
  };
  /// By the hash of the slot's name.
  using Census = std::unordered_map<uint64_t, Summary>;

  struct Counts {
    uint64_t dead = 0;
    uint64_t waiting = 0;
  };

  HeldEntries(Transport& transport, Kind kind)
      : transport_(transport),
        kind_(kind),
        channel_(kind == Kind::write ? Channel::held_writes : Channel::held_deletes) {}

  /// A record that holds `entry`, and one that clears a slot.
  static Record holding(std::string slot, const Entry& entry);
  static Record clearing(std::string slot) { return {.key = std::move(slot)}; }
  void append(std::span<const Record> records);

  Census census();

  /// Shows the entries of `wanted` that have not changed since their census.
  void fetch(Census wanted, const std::function<void(const std::string& slot, Entry)>& visit);

  /// Takes a census only if they seem to have changed.
  Counts counts();

  [[nodiscard]] bool is_full() const { return size_ >= capacity; }

 private:
  Transport& transport_;
  Kind kind_;
  Channel channel_;
  std::atomic<size_t> size_ = 0;  // At the last census, plus what this process has added.
  std::mutex mutex_;
  Counts counts_;
  std::optional<uint64_t> counted_mark_;
  TimePoint counted_at_;
};

}  // namespace lockstep::queue::broker
