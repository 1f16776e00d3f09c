#pragma once

#include <functional>

#include "rules/rule.h"

namespace lockstep::messages {

/// Visits each `${...}` of a rule's keys and field that is not a range, at any depth.
inline void for_each_placeholder(
    const rules::Rule& rule,
    const std::function<void(rules::Matcher&, const rules::Part&)>& visit) {
  const auto walk = [&](const auto& self, rules::Matcher& matcher,
                        const std::vector<rules::Part>& parts) -> void {
    for (const rules::Part& part : parts) {
      self(self, matcher, part.parts);
      if (part.kind == rules::Part::Kind::input || !part.filters.empty()) visit(matcher, part);
    }
  };
  for (const auto& key : rule.keys) walk(walk, *key, key->source().parts);
  if (rule.field) walk(walk, *rule.field, rule.field->source().parts);
}

}  // namespace lockstep::messages
