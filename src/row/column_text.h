#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "row/column.h"

namespace lockstep::row {

/// The most that one of MariaDB's compressed values may expand to.
inline constexpr size_t max_inflated_value = size_t{16} << 20;

/// Appends what SELECT returns in a utf8mb4, UTC session; BIT is an integer. The cell must hold a
/// value. Returns false, perhaps after appending a part, if the text cannot be known: a label is in
/// doubt, or why_no_text() refuses the column. Throws Error (corrupt) for bytes that are no value
/// of the column. Safe from many threads.
[[nodiscard]] bool append_text(const Column& column, const Cell& cell, std::string& out);

/// Why the column has no dependable text, such as "FLOAT and DOUBLE are approximate". Empty if it
/// has one.
std::string_view why_no_text(const Column& column);

/// The form of a column's text.
enum class TextKind {
  integer,  ///< YEAR and BIT too.
  decimal,
  date,
  time,
  datetime,
  timestamp,
  uuid,
  text,   ///< UTF-8: character strings, ENUM, SET and IP addresses.
  bytes,  ///< Binary strings, geometries and vectors.
  json,   ///< MySQL's JSON, which is read by append_json() only.
  approximate,
};

TextKind text_kind(const Column& column);

}  // namespace lockstep::row
