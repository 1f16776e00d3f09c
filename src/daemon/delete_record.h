#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "change/source.h"

namespace lockstep::daemon {

/// Remembers the latest deletes and what asked for them, for `lockstep explain`. It keeps hashes in
/// place of names, in 4 MiB and the globs of families. Safe from many threads.
class DeleteRecord {
 public:
  static constexpr size_t default_capacity = 32'768;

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

  /// For so many changed keys, each deleted twice.
  explicit DeleteRecord(TimePoint now, size_t capacity = default_capacity);

  /// Before any lane has the batch.
  void on_batch(const change::Batch& batch, TimePoint now);
  void on_deleted(std::span<const rules::Key> keys, TimePoint now);
  void on_swept(const rules::Key& key, const std::string& reason, TimePoint now);

  [[nodiscard]] Memory recall(std::string_view key, uint16_t database) const;

 private:
  /// Keeps the last items that it was given, each under its serial number.
  template <typename Item>
  class Ring {
   public:
    explicit Ring(size_t capacity) : capacity_(capacity) { items_.reserve(capacity); }

    uint64_t add(Item item) {
      if (next_ == capacity_) next_ = 0;
      if (next_ == items_.size()) items_.emplace_back();
      items_[next_++] = std::move(item);
      return end_++;
    }
    [[nodiscard]] uint64_t begin() const { return end_ - items_.size(); }
    [[nodiscard]] uint64_t end() const { return end_; }
    const Item& operator[](uint64_t number) const { return items_[number % capacity_]; }

   private:
    size_t capacity_;
    std::vector<Item> items_;
    size_t next_ = 0;
    uint64_t end_ = 0;
  };

  struct Delete {
    uint64_t key;
    TimePoint at;
  };
  /// A key or a family that is to go.
  struct Request {
    enum class Kind : uint8_t { unknown, change, sweep };

    uint64_t key;  // Its hash, or a family's number in `families_`.
    TimePoint at;
    uint64_t cause : 48;  // Its number in `origins_` or `sweeps_`.
    Kind kind : 8;
    bool is_family : 1 = false;
  };
  struct FamilyName {
    std::string glob;
    uint16_t database = 0;
  };

  [[nodiscard]] std::optional<Request> last_request(std::string_view key, uint16_t database,
                                                    TimePoint until) const;
  [[nodiscard]] std::optional<Cause> cause_of(const Request& request) const;

  const TimePoint started_;
  mutable std::mutex mutex_;
  Ring<Delete> deletes_;
  Ring<Request> requests_;
  Ring<change::Origin> origins_;
  Ring<FamilyName> families_;
  Ring<std::string> sweeps_;
};

}  // namespace lockstep::daemon
