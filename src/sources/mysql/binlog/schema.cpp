#include "sources/mysql/binlog/schema.h"

#include <fmt/core.h>

#include <algorithm>

namespace lockstep::binlog {
namespace {

constexpr std::string_view cure = "binlog_row_metadata=FULL would name them";

/// The type that describe_column() gives for a logged one.
row::ColumnType declared_type(row::ColumnType logged) {
  switch (logged) {
    case row::ColumnType::old_time:
      return row::ColumnType::time;
    case row::ColumnType::old_datetime:
      return row::ColumnType::datetime;
    case row::ColumnType::old_timestamp:
      return row::ColumnType::timestamp;
    case row::ColumnType::compressed_blob:
      return row::ColumnType::blob;
    case row::ColumnType::compressed_varchar:
      return row::ColumnType::varchar;
    default:
      return logged;
  }
}

/// The log does not say how long these are.
bool is_old_temporal(row::ColumnType type) {
  return type == row::ColumnType::old_time || type == row::ColumnType::old_datetime ||
         type == row::ColumnType::old_timestamp;
}

bool agree(const row::Column& logged, const row::Column& current) {
  // MariaDB logs its VECTOR as VARBINARY.
  if (current.type == row::ColumnType::vector && logged.type == row::ColumnType::varchar)
    return true;
  if (current.spelling != row::Spelling::plain && logged.length != current.length) return false;
  return current.type == row::ColumnType::unknown || declared_type(logged.type) == current.type;
}

/// Adds what no event tells.
void add_display(const row::Column& current, row::Column& column) {
  column.zerofill_width = current.zerofill_width;
  column.spelling = current.spelling;
  if (is_old_temporal(column.type)) column.scale = current.scale;
  // A type that we do not know may be logged as a string, and shown as anything.
  if (current.type == row::ColumnType::unknown) column.charset = nullptr;
}

std::optional<row::Table> match_by_name(row::Table table, std::span<const row::Column> current,
                                        std::string& why_not) {
  for (row::Column& column : table.columns) {
    const auto found = std::ranges::find(current, column.name, &row::Column::name);
    if (found != current.end() && agree(column, *found)) {
      if (column.charset == nullptr) column.charset = found->charset;
      add_display(*found, column);
    } else if (is_old_temporal(column.type)) {
      why_not =
          fmt::format("column {} is in an old time format, and has since changed", column.name);
      return std::nullopt;
    }
  }
  return table;
}

/// The index in `current` of the first column that does not agree, or its size.
size_t first_mismatch(std::span<const row::Column> logged, std::span<const row::Column> current) {
  return std::ranges::mismatch(logged, current, agree).in2 - current.begin();
}

/// How many hidden columns come first. MySQL's generated primary key does, and is left out of
/// information_schema if show_gipk_in_create_table_and_information_schema is off.
std::optional<size_t> find_alignment(std::span<const row::Column> logged,
                                     std::span<const row::Column> current, std::string& why_not) {
  if (current.empty() || logged.size() < current.size()) {
    why_not = fmt::format("the event has {} columns and the table now has {}; {}", logged.size(),
                          current.size(), cure);
    return std::nullopt;
  }
  const size_t mismatch = first_mismatch(logged, current);
  const bool fits = mismatch == current.size();
  const bool fits_after_key = logged.size() > current.size() &&
                              logged.front().type == row::ColumnType::bigint &&
                              logged.front().is_unsigned && current.front().name != "my_row_id" &&
                              first_mismatch(logged.subspan(1), current) == current.size();
  if (fits != fits_after_key) return fits ? 0 : 1;
  why_not = fits ? fmt::format("a hidden column may be the event's first or its last; {}", cure)
                 : fmt::format("the event's columns differ from the table's, first at {}; {}",
                               current[mismatch].name, cure);
  return std::nullopt;
}

std::optional<row::Table> match_by_position(row::Table table, std::span<const row::Column> current,
                                            std::string& why_not) {
  const std::optional<size_t> first = find_alignment(table.columns, current, why_not);
  if (!first) return std::nullopt;
  for (size_t i = 0; i < current.size(); ++i) {
    row::Column& column = table.columns[*first + i];
    column.name = current[i].name;
    column.is_unsigned = current[i].is_unsigned;
    column.labels = current[i].labels;
    column.lossy_labels = current[i].lossy_labels;
    if (column.charset == nullptr) column.charset = current[i].charset;
    add_display(current[i], column);
  }
  return table;
}

}  // namespace

std::optional<row::Table> match_columns(const row::Table& logged,
                                        std::span<const row::Column> current,
                                        std::string& why_not) {
  const auto unknown =
      std::ranges::find(logged.columns, row::ColumnType::unknown, &row::Column::type);
  if (unknown != logged.columns.end()) {
    why_not = fmt::format("column number {} is of a type that this version of lockstep cannot read",
                          unknown - logged.columns.begin() + 1);
    return std::nullopt;
  }
  const bool named = !logged.columns.empty() && !logged.columns.front().name.empty();
  return named ? match_by_name(logged, current, why_not)
               : match_by_position(logged, current, why_not);
}

}  // namespace lockstep::binlog
