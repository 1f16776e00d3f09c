#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "change/source.h"

namespace lockstep::daemon {

/// Remembers the latest deletes and what asked for them, for `lockstep explain`. Safe from many
/// threads.
class DeleteRecord {
 public:
  struct Limits {
    size_t deletes = 65'536;  ///< A power of two. Each takes 16 bytes.
    size_t cause_bytes = size_t{3} << 20;
  };

  /// With neither, it was a change whose source does not tell.
  struct Cause {
    std::optional<change::Origin> change;
    std::optional<std::string> sweep;  ///< Its reason, or empty if an earlier run began it.
  };

  struct Memory {
    TimePoint since;                   ///< No delete after this has been forgotten.
    std::optional<TimePoint> deleted;  ///< The last time.
    std::optional<TimePoint> first;    ///< An earlier delete for the same cause.
    std::optional<Cause> cause;        ///< Unset if it has been forgotten.
  };

  explicit DeleteRecord(TimePoint now) : DeleteRecord(now, Limits()) {}
  DeleteRecord(TimePoint now, Limits limits);

  /// Before any lane has the batch.
  void on_batch(const change::Batch& batch, TimePoint now);
  void on_deleted(std::span<const rules::Key> keys, TimePoint now);
  void on_swept(const rules::Key& key, const std::string& reason, TimePoint now);

  [[nodiscard]] Memory recall(std::string_view key, uint16_t database) const;

 private:
  struct Delete {
    uint64_t key;  // A hash.
    TimePoint at;
  };
  /// Keys and families that are to go. Copying a batch whole costs far less than reading its keys.
  struct Request {
    TimePoint at;
    rules::KeyBatch keys;
    change::Origins origins;
    std::optional<std::string> sweep;

    [[nodiscard]] size_t bytes() const;
    [[nodiscard]] std::optional<Cause> cause_of(std::string_view key, uint16_t database) const;
  };

  void add_deletes(std::span<const rules::Key> keys, TimePoint now);
  void add_request(Request request);

  const TimePoint started_;
  const Limits limits_;
  mutable std::mutex mutex_;
  std::vector<Delete> deletes_;  // A ring.
  uint64_t delete_count_ = 0;
  std::deque<Request> requests_;
  size_t request_bytes_ = 0;
};

}  // namespace lockstep::daemon
