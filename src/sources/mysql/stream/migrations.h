#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sources/mysql/statements/migration.h"
#include "sources/mysql/stream/catalog.h"

namespace lockstep::stream {

/// The tables that one stream follows through ALTERs by itself. No I/O.
///
/// The catalog shows a table as it is now, which may be several ALTERs past the stream. Rows that
/// are read by it may be misread, and then the ALTER that they precede must sweep. So a table is
/// followed here from a definition that is known to be older than the ALTER, until the stream has
/// come to where the catalog read it again. Tables go by Catalog::key_of().
class Migrations {
 public:
  /// After this many with no conclusion, an ALTER sweeps, so that the position moves again.
  static constexpr size_t max_alterations = 1000;

  struct Conclusion {
    mysql::TableName table;
    std::optional<statements::Difference> difference;  ///< Unset if it is not known.
    std::vector<row::Column> columns;
  };

  /// `before` is the table's definition at the stream's position.
  void start(const mysql::TableName& table, const Catalog::Entry& before);
  [[nodiscard]] bool follows(const mysql::TableName& table) const { return open_.contains(table); }
  [[nodiscard]] std::vector<row::Column> columns_of(const mysql::TableName& table) const {
    return open_.at(table).migration.columns();
  }

  /// Nothing if the ALTER must sweep, and the table be forgotten. `rows_wait` says that earlier
  /// rows, of any table, are still to be read.
  std::optional<statements::Difference> alter(const mysql::TableName& table,
                                              const statements::Alteration& alteration,
                                              const Catalog& catalog, bool rows_wait);
  void forget(const mysql::TableName& table) { open_.erase(table); }
  /// Gives all up, as when the stream leaves the log in which they began.
  void abandon();

  /// Rows are about to be read by the foreign keys of `catalog`.
  void note_rows(const Catalog& catalog);

  /// Whether all rows so far were read by the table's own columns and foreign keys of their time.
  [[nodiscard]] bool has_read_rightly(const mysql::TableName& table) const {
    return follows(table) && !open_.at(table).has_other_keys;
  }

  /// Whether an ALTER has still to be judged.
  [[nodiscard]] bool owes_work() const;
  [[nodiscard]] bool empty() const { return open_.empty() && abandoned_.empty(); }

  /// Ends those that are not in doubt, and that `catalog` read before `at` in the log of `server`.
  std::vector<Conclusion> conclude(const Catalog& catalog, const std::string& server,
                                   const binlog::FilePosition& at,
                                   const std::function<bool(const mysql::TableName&)>& is_in_doubt);

 private:
  struct Open {
    statements::Migration migration;
    size_t alterations = 0;
    std::vector<mysql::ForeignKey> foreign_keys;  // Those that all rows so far were read with.
    bool has_other_keys = false;                  // Whose cascades may have been missed.
  };

  std::map<mysql::TableName, Open> open_;
  std::set<mysql::TableName> abandoned_;
};

}  // namespace lockstep::stream
