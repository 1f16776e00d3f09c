#pragma once

#include <string_view>

#include "rules/rule_set.h"
#include "sources/messages/formats/options.h"

// A sweep finds keys by their columns' types, and here there is no database to ask for them.
namespace lockstep::messages {

/// Widens the rules' patterns to the columns in `types`, and lets any other column be of any type.
/// Throws Error (invalid) if a rule does not fit its `types`.
void teach_patterns(const rules::RuleSet& rules, const Options& options);

/// Widens them to one table's names. A rule for `shop.*` matches only the tables that it has met,
/// or "${@table}:${id}" would match most of what Redis holds.
void teach_names(const rules::RuleSet& rules, rules::RuleIndex rule, std::string_view schema,
                 std::string_view table);

/// Logs each rule whose sweeps would be narrower if its `types` named more columns.
void warn_of_wide_sweeps(const rules::RuleSet& rules, const Options& options);

}  // namespace lockstep::messages
