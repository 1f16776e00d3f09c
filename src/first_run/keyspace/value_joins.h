#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "first_run/keyspace/outline.h"

// What the names in a cached JSON value say of the tables that it was made from. No I/O.
namespace lockstep::first_run {

/// A query for `depends_on`.
struct GuessedJoin {
  std::string sql;
  std::string quoted_sql;  ///< For names that are reserved words, or not plain.
  std::string table;       ///< The one that it ends at.
  std::string member;  ///< That which suggested it, such as "items.product". Empty: the key did.
};

/// For values of a rule on `root`. `label` is the last word of their keys, as in tag:7:products. A
/// value that is not JSON is given as null.
std::vector<GuessedJoin> guess_joins(const Outline& outline, const std::string& root,
                                     const std::string& label, std::span<const Json> values);

/// The one table whose rows the objects in these values seem to be.
std::optional<std::string> guess_table(const Outline& outline, std::span<const Json> values);

}  // namespace lockstep::first_run
