#pragma once

#include <span>
#include <string>

#include "sources/mysql/cascades/logic/graph.h"

namespace lockstep::cascades {

/// A query for the column of each field, from the rows whose fields `by` equal one of `values`.
std::string select_rows(const Table& table, std::span<const size_t> by,
                        std::span<const Image> values, size_t limit);

}  // namespace lockstep::cascades
