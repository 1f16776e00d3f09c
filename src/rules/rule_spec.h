#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rules/sweep_cause.h"

namespace lockstep::rules {

enum class SweepAction { sweep, warn };

/// A cause that is not listed takes the wider policy's action, and in the end sweeps.
using SweepPolicy = std::map<SweepCause, SweepAction>;

/// A rule as the config spells it. docs/configuration.md describes the syntax.
struct RuleSpec {
  std::string table;  ///< "schema.table". Either part may be a glob.
  std::vector<std::string> keys;
  std::optional<std::string> field;  ///< If set, the keys are hashes and only this field goes.
  std::optional<uint16_t> database;
  std::vector<std::string> columns;      ///< Whose change matters, beside the keys'. Empty: all.
  std::optional<std::string> separator;  ///< Characters that end a text value in a sweep.
  SweepPolicy policy;
  std::string origin;                   ///< For messages, such as "lockstep.toml:12".
  std::vector<std::string> depends_on;  ///< The SELECTs that its values are made from.
  std::optional<std::string> select;    ///< Counts as one of them, but not in the fingerprint.
  /// Made by lockstep to follow a table or a view that a query reads. Its keys never reach Redis.
  bool internal = false;
  /// The columns of `table` that its values are made from, where its queries tell. For a migration
  /// they count in place of `columns`.
  std::optional<std::vector<std::string>> reads;
};

struct RuleSetSpec {
  std::vector<RuleSpec> rules;
  std::vector<std::string> protect;  ///< Globs of keys that are never deleted.
  SweepPolicy policy;
  uint16_t database = 0;  ///< For rules that name none.
  /// Tables whose writes reach no other, even if logged as SQL text. Each is like a rule's `table`.
  std::vector<std::string> isolated_tables{"percona.checksums", "percona.heartbeat",
                                           "heartbeat.heartbeat"};
};

}  // namespace lockstep::rules
