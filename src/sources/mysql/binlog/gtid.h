#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "row/column.h"

namespace lockstep::binlog {

/// A transaction's name: uuid[:tag]:number on MySQL, domain-server-number on MariaDB.
struct Gtid {
  /// What the numbers count within.
  struct Origin {
    row::Flavor flavor = row::Flavor::mysql;
    std::array<uint8_t, 16> uuid{};
    std::array<char, 32> tag{};  ///< In lower case, padded with zeros.
    uint32_t domain = 0;
    auto operator<=>(const Origin&) const = default;
  };

  Origin origin;
  uint32_t server_id = 0;  ///< MariaDB's only.
  uint64_t number = 0;

  [[nodiscard]] std::string text() const;
  bool operator==(const Gtid&) const = default;
};

/// MySQL's set of GTIDs, or MariaDB's GTID position. A position holds the last GTID of each domain,
/// and stands for every number up to it.
class GtidSet {
 public:
  /// Reads either flavor's text, as in @@gtid_executed or @@gtid_binlog_pos. Of a domain that is
  /// named twice, as in @@gtid_binlog_state, the higher number counts. Throws Error (invalid).
  static GtidSet parse(std::string_view text);

  /// Reads the body of a PREVIOUS_GTIDS event, or what encode() returned. Throws Error (corrupt).
  static GtidSet decode(std::string_view bytes);

  /// One line without spaces, which parse() and the server read.
  [[nodiscard]] std::string text() const;

  /// MySQL's binary form, for COM_BINLOG_DUMP_GTID. It is the older form unless a GTID has a tag.
  [[nodiscard]] std::string encode() const;

  /// Adding the successor of the last GTID added takes constant time and allocates nothing. On
  /// MariaDB the GTID becomes its domain's last.
  void add(const Gtid& gtid);
  /// The union. On MariaDB, the higher number of each domain.
  void add(const GtidSet& other);

  /// On MariaDB, the same number from another server is another transaction, so it is not held.
  [[nodiscard]] bool contains(const Gtid& gtid) const;
  /// Whether `other` is a subset of this.
  [[nodiscard]] bool contains(const GtidSet& other) const;

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  bool operator==(const GtidSet& other) const { return entries_ == other.entries_; }

 private:
  struct Interval {
    uint64_t first;
    uint64_t last;
    bool operator==(const Interval&) const = default;
  };
  struct Entry {
    Gtid::Origin origin;
    uint32_t server_id = 0;
    std::vector<Interval> intervals;  // Sorted, apart from each other, and never empty.
    bool operator==(const Entry&) const = default;
  };

  void parse_mysql(std::string_view text);
  void parse_mariadb(std::string_view text);
  Entry& entry_for(const Gtid::Origin& origin);
  void insert(const Gtid::Origin& origin, uint32_t server_id, Interval interval);
  [[nodiscard]] bool holds(const Gtid::Origin& origin, uint32_t server_id, Interval interval) const;

  std::vector<Entry> entries_;  // Sorted by origin.
  size_t recent_ = 0;           // The entry that was last added to.
};

}  // namespace lockstep::binlog
