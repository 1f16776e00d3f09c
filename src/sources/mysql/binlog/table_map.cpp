#include "sources/mysql/binlog/table_map.h"

#include <array>

#include "base/errors.h"
#include "row/bytes.h"
#include "row/charset.h"
#include "row/column_text.h"

namespace lockstep::binlog {
namespace {

/// CHAR, ENUM and SET share a type code. Their metadata is the real type and a length, whose two
/// high bits are folded, inverted, into the type.
void read_string_metadata(row::ByteReader& in, row::Column& column) {
  const uint8_t first = in.byte();
  column.length = in.byte() | ((~first & 0x30U) << 4);
  column.type = static_cast<row::ColumnType>(first | 0x30);
  if (column.type != row::ColumnType::fixed_string && column.type != row::ColumnType::enumeration &&
      column.type != row::ColumnType::set) {
    throw corrupt("a string column claims to be of type {}", first);
  }
}

/// Returns false if the type is not known, and so neither is the size of its metadata.
bool read_metadata(row::ByteReader& in, row::Column& column) {
  switch (column.type) {
    case row::ColumnType::float32:
    case row::ColumnType::float64:
    case row::ColumnType::blob:
    case row::ColumnType::compressed_blob:
    case row::ColumnType::json:
    case row::ColumnType::geometry:
    case row::ColumnType::vector:
      column.length = in.byte();
      return true;
    case row::ColumnType::varchar:
    case row::ColumnType::compressed_varchar:
      column.length = static_cast<uint32_t>(in.number(2));
      return true;
    case row::ColumnType::bit:
      column.length = in.byte();
      column.length += 8U * in.byte();
      return true;
    case row::ColumnType::decimal:
      column.length = in.byte();
      [[fallthrough]];
    case row::ColumnType::time:
    case row::ColumnType::datetime:
    case row::ColumnType::timestamp:
      column.scale = in.byte();
      return true;
    case row::ColumnType::fixed_string:
      read_string_metadata(in, column);
      return true;
    default:
      return row::why_no_text(column).empty();
  }
}

using Columns = std::vector<row::Column*>;

/// Each kind of optional metadata has an item for each column of some types.
struct ColumnGroups {
  Columns all;
  Columns numbers;
  Columns strings;
  Columns enums;
  Columns sets;
  Columns labelled;
};

ColumnGroups group_columns(row::Table& table, row::Flavor flavor) {
  ColumnGroups groups;
  for (row::Column& column : table.columns) {
    groups.all.push_back(&column);
    const row::TextKind kind = row::text_kind(column);
    if (column.type == row::ColumnType::enumeration || column.type == row::ColumnType::set) {
      (column.type == row::ColumnType::set ? groups.sets : groups.enums).push_back(&column);
      groups.labelled.push_back(&column);
    } else if (kind == row::TextKind::integer || kind == row::TextKind::decimal ||
               kind == row::TextKind::approximate) {
      if (column.type != row::ColumnType::bit) groups.numbers.push_back(&column);
    } else if (kind == row::TextKind::bytes &&
               (column.type != row::ColumnType::geometry || flavor == row::Flavor::mariadb)) {
      groups.strings.push_back(&column);
    }
  }
  return groups;
}

void read_signedness(row::ByteReader in, const Columns& columns) {
  const std::string_view bits = in.take(row::bitmap_size(columns.size()));
  // Unlike the log's other bitmaps, this one starts at the high bit.
  for (size_t i = 0; i < columns.size(); ++i) columns[i]->is_unsigned = row::bit_at(bits, i ^ 7);
}

void read_each_charset(row::ByteReader in, const Columns& columns) {
  for (row::Column* column : columns) column->charset = row::charset_of_collation(in.packed());
}

/// The most common collation, then the columns that differ from it.
void read_default_charset(row::ByteReader in, const Columns& columns) {
  const row::Charset* common = row::charset_of_collation(in.packed());
  for (row::Column* column : columns) column->charset = common;
  while (!in.empty()) {
    const uint64_t index = in.packed();
    if (index >= columns.size()) throw corrupt("a character set is given for no column");
    columns[index]->charset = row::charset_of_collation(in.packed());
  }
}

void read_names(row::ByteReader in, const Columns& columns) {
  for (row::Column* column : columns) column->name = in.packed_string();
}

void read_labels(row::ByteReader in, const Columns& columns) {
  constexpr uint64_t max_labels = 65'535;
  for (row::Column* column : columns) {
    const uint64_t count = in.packed();
    if (count > max_labels) throw corrupt("no column has {} labels", count);
    for (uint64_t i = 0; i < count; ++i) {
      const std::string_view label = in.packed_string();
      if (column->charset == nullptr) continue;
      row::append_as_utf8(*column->charset, label, column->labels.emplace_back());
    }
  }
}

struct OptionalField {
  uint8_t code;
  void (*read)(row::ByteReader, const Columns&);
  Columns ColumnGroups::* columns;
};

// Labels come last, as they are in their column's character set.
constexpr OptionalField optional_fields[] = {
    {1, read_signedness, &ColumnGroups::numbers},
    {2, read_default_charset, &ColumnGroups::strings},
    {3, read_each_charset, &ColumnGroups::strings},
    {4, read_names, &ColumnGroups::all},
    {10, read_default_charset, &ColumnGroups::labelled},
    {11, read_each_charset, &ColumnGroups::labelled},
    {5, read_labels, &ColumnGroups::sets},
    {6, read_labels, &ColumnGroups::enums},
};

void read_optional_metadata(row::ByteReader in, row::Flavor flavor, row::Table& table) {
  std::array<std::string_view, 256> values;
  while (!in.empty()) {
    const uint8_t code = in.byte();
    values[code] = in.packed_string();
  }
  const ColumnGroups groups = group_columns(table, flavor);
  for (const OptionalField& field : optional_fields) {
    const std::string_view value = values[field.code];
    if (!value.empty()) field.read(row::ByteReader(value), groups.*field.columns);
  }
}

std::string_view take_name(row::ByteReader& in) {
  const std::string_view name = in.take(in.byte());
  in.skip(1);
  return name;
}

}  // namespace

row::Table parse_table_map(std::string_view body, row::Flavor flavor) {
  row::ByteReader in(body);
  row::Table table;
  table.schema = take_name(in);
  table.name = take_name(in);
  const std::string_view types = in.packed_string();
  if (types.empty() || types.size() > max_columns) {
    throw corrupt("no table has {} columns", types.size());
  }
  row::ByteReader metadata(in.packed_string());
  in.skip(row::bitmap_size(types.size()));  // Which columns may be NULL.

  table.columns.assign(types.size(), row::Column{.type = row::ColumnType::unknown});
  for (size_t i = 0; i < types.size(); ++i) {
    row::Column column{.type = static_cast<row::ColumnType>(types[i])};
    if (!read_metadata(metadata, column)) return table;
    table.columns[i] = column;
  }
  read_optional_metadata(in, flavor, table);
  return table;
}

}  // namespace lockstep::binlog
