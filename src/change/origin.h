#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/time.h"

namespace lockstep::change {

/// The rows of one table that one transaction changed. It only serves to explain a delete.
struct Origin {
  std::shared_ptr<const std::string> table;  ///< Null if the origin is not known.
  std::shared_ptr<const std::string> file;   ///< Of the binlog.
  uint64_t offset = 0;                       ///< Where the transaction's rows begin.
  WallClock::time_point committed_at;
  /// Above 1 if a lookup served several changes at once. The rest then describes the last of them.
  uint32_t changes = 1;

  [[nodiscard]] bool is_same_change(const Origin& other) const {
    return offset == other.offset && table == other.table && file == other.file;
  }
  /// Makes it stand for a later change too.
  void merge(const Origin& later);
};

/// The origins of a batch's keys, as far as its source knows them.
class Origins {
 public:
  struct Run {
    uint32_t begin;
    uint32_t end;
    Origin origin;
  };

  /// For the keys from `begin` up to `end`, which follow those of earlier calls.
  void add(size_t begin, size_t end, const Origin& origin);
  /// Null if it is not known.
  [[nodiscard]] const Origin* of(size_t key) const;

  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }
  void clear() { runs_.clear(); }

 private:
  std::vector<Run> runs_;
};

}  // namespace lockstep::change
