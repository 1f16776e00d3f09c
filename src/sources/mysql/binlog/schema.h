#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "row/column.h"

namespace lockstep::binlog {

/// The table to read an event's rows with: the `logged` columns, completed by those that the server
/// has now (all of them, invisible and generated too, by ORDINAL_POSITION).
///
/// If the event names its columns they are matched by name, and `current` may differ or be empty.
/// Otherwise they are matched by position, and the types must agree; the hidden columns that
/// servers add at the end stay nameless. Returns nothing if the two cannot be matched, and says
/// `why_not`.
std::optional<row::Table> match_columns(const row::Table& logged,
                                        std::span<const row::Column> current, std::string& why_not);

}  // namespace lockstep::binlog
