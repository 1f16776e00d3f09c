#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace lockstep::rules {

/// Why keys cannot be known one by one.
enum class SweepCause {
  start,            ///< No checkpoint, or a template that the checkpoint does not name.
  ddl,              ///< TRUNCATE, DROP, RENAME, ALTER or a partition operation.
  cascade,          ///< A foreign key changed rows that the binlog does not show.
  missing_columns,  ///< A row image lacks a column that a template uses.
  statement,        ///< A write was logged as SQL text.
  xa,               ///< An XA transaction whose keys were not kept has committed.
  bad_event,        ///< An event is unknown or corrupt.
  purged,           ///< The binlog no longer reaches back to the checkpoint.
  failover,         ///< The primary crashed or changed, and may have lost commits.
  manual,           ///< `lockstep sweep start`.
  lookup,           ///< The keys behind a change of a joined table were not found in time.
};

/// As spelled in the config, in logs and in metrics.
inline constexpr std::array<std::string_view, 11> sweep_cause_names{
    "start",     "ddl",    "cascade",  "missing_columns", "statement", "xa",
    "bad_event", "purged", "failover", "manual",          "lookup"};

constexpr std::string_view name_of(SweepCause cause) {
  return sweep_cause_names.at(static_cast<size_t>(cause));
}

}  // namespace lockstep::rules
