#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "row/column.h"

namespace lockstep::row {

/// The bytes that a date or time takes. Throws if it has more than 6 digits after the point.
size_t temporal_size(ColumnType type, uint8_t scale);

void append_temporal(ColumnType type, uint8_t scale, std::string_view bytes, std::string& out);

/// A date or time inside MySQL's JSON. It has six digits after the point.
void append_json_temporal(ColumnType type, int64_t packed, std::string& out);

}  // namespace lockstep::row
