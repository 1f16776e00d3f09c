#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "row/column.h"

namespace lockstep::binlog {

enum class Change : uint8_t { insert, update, remove };

/// A rows event, not yet walked. It points into the event.
struct Rows {
  Change change = Change::insert;
  bool ends_statement = false;
  bool foreign_key_checks = true;  ///< If false, nothing cascaded.
  bool has_partial_json = false;
  uint64_t column_count = 0;
  std::string_view before_columns;  ///< A bit for each column that the image holds.
  std::string_view after_columns;
  std::string_view images;
};

/// A rows event that outlives its bytes.
class RowsCopy {
 public:
  explicit RowsCopy(const Rows& rows)
      : rows_(rows),
        before_columns_(rows.before_columns),
        after_columns_(rows.after_columns),
        images_(rows.images) {}

  /// It points into this copy.
  [[nodiscard]] Rows view() const {
    Rows rows = rows_;
    rows.before_columns = before_columns_;
    rows.after_columns = after_columns_;
    rows.images = images_;
    return rows;
  }
  [[nodiscard]] Change change() const { return rows_.change; }

 private:
  Rows rows_;  // Its views are outdated.
  std::string before_columns_;
  std::string after_columns_;
  std::string images_;
};

/// Splits rows into cells without decoding them. Keep one and reuse it: it then allocates nothing.
///
///     reader.start(table, rows);
///     while (reader.next()) use(reader.before(), reader.after());
class RowReader {
 public:
  /// `table` comes from match_columns(). It and the event must outlive the walk.
  void start(const row::Table& table, const Rows& rows);

  /// Moves to the next row, if there is one. Throws Error (corrupt).
  bool next();

  /// A cell for each of the table's columns. Empty for an insert.
  [[nodiscard]] std::span<const row::Cell> before() const { return before_; }
  /// Empty for a delete. In an update, a column that is absent here has mostly kept its value, but
  /// a generated one may have changed.
  [[nodiscard]] std::span<const row::Cell> after() const { return after_; }

 private:
  const row::Table* table_ = nullptr;
  Rows rows_;
  bool at_start_ = false;
  std::vector<row::Cell> before_;
  std::vector<row::Cell> after_;
};

}  // namespace lockstep::binlog
