#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/time.h"
#include "cache/entry.h"

namespace lockstep::cache {

/// Says that at `noted` a key had this token and no intent, and its tags had these stamps. A load
/// in a snapshot that opened later may fill against it, just as against a lease.
struct Note {
  std::string token;
  std::vector<Stamp> stamps;
  TimePoint noted;
};

/// The last note of each key. Forgetting one only costs a load, so past `max_bytes` the oldest go.
/// Safe from many threads.
class Notes {
 public:
  explicit Notes(size_t max_bytes = size_t{16} * 1024 * 1024) : max_bytes_(max_bytes) {}

  /// The key's note with just the stamps of `tags`, if it has them all and this token.
  [[nodiscard]] std::optional<Note> find(std::string_view key, std::string_view token,
                                         std::span<const std::string> tags) const;
  void put(std::string_view key, Note note);
  void forget(std::string_view key);

 private:
  struct Kept {
    std::string key;
    Note note;

    [[nodiscard]] size_t bytes() const;
  };

  void erase(std::string_view key);

  const size_t max_bytes_;
  mutable std::mutex mutex_;
  std::list<Kept> oldest_first_;
  std::unordered_map<std::string_view, std::list<Kept>::iterator> by_key_;
  size_t bytes_ = 0;
};

}  // namespace lockstep::cache
