#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "sources/mysql/binlog/column.h"

namespace lockstep::binlog {

/// A column from a row of information_schema.COLUMNS, read in utf8mb4: its COLUMN_NAME, COLUMN_TYPE
/// and CHARACTER_SET_NAME (empty for NULL). A type or character set that is not known gives a
/// column that why_no_text() refuses, so that it troubles only the rules that use it.
Column describe_column(std::string_view name, std::string_view column_type,
                       std::string_view charset);

/// The table to read an event's rows with: the `logged` columns, completed by those that the server
/// has now (all of them, invisible and generated too, by ORDINAL_POSITION).
///
/// If the event names its columns they are matched by name, and `current` may differ or be empty.
/// Otherwise they are matched by position, and the types must agree; the hidden columns that
/// servers add at the end stay nameless. Returns nothing if the two cannot be matched, and says
/// `why_not`.
std::optional<Table> match_columns(const Table& logged, std::span<const Column> current,
                                   std::string& why_not);

}  // namespace lockstep::binlog
