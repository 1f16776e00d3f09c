#include "daemon/context.h"

#include <algorithm>

#include "rules/rule_set.h"

namespace lockstep::daemon {

LaneContext::LaneContext(const DaemonParts& daemon_parts)
    : parts(daemon_parts),
      templates(templates_of(parts.rules, parts.rules.all_rules())),
      client(parts.redis),
      deletes(parts.options.max_deletes_per_second),
      sweep_deletes(parts.options.sweep.deletes_per_second) {
  totals.deletes_by_rule.resize(parts.rules.size());
}

lane::Templates templates_of(const rules::RuleSet& rules,
                             std::span<const rules::RuleIndex> chosen) {
  lane::Templates templates;
  const std::span<const rules::Pattern> patterns = rules.patterns();
  for (const rules::RuleIndex rule : chosen) {
    for (const auto& pattern :
         std::ranges::equal_range(patterns, rule, {}, &rules::Pattern::rule)) {
      templates.insert(pattern.fingerprint);
    }
  }
  return templates;
}

}  // namespace lockstep::daemon
