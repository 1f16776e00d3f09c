#pragma once

#include <cstddef>
#include <string_view>

#include "row/column.h"

namespace lockstep::binlog {

/// The servers allow 4096, and a few hidden ones.
inline constexpr size_t max_columns = 8192;

/// Reads a TABLE_MAP event from after its table id and flags. From a column of a type that is not
/// known onwards, types are `unknown`: that matters only if a rule needs the table.
row::Table parse_table_map(std::string_view body, row::Flavor flavor);

}  // namespace lockstep::binlog
