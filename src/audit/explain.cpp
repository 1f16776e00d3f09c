#include "audit/explain.h"

#include <algorithm>

#include "audit/audit.h"

namespace lockstep::audit {
namespace {

void compare(const Site& site, change::Source& source, const ValueRule& value,
             const std::string& key, Explanation& explanation) {
  const std::optional<Target> target = value.target_of(key);
  if (!target) return;
  Judge judge(site, source, {}, [&](const Finding& finding) {
    explanation.verdict = finding.verdict;
    explanation.detail = finding.detail;
  });
  judge.examine(value, {&*target, 1});
  review_all(judge, {});
}

}  // namespace

std::vector<Explanation> explain(const Site& site, change::Source& source, const std::string& key) {
  std::vector<Explanation> explanations;
  for (const rules::Pattern& pattern : site.rules().patterns()) {
    std::optional<rules::NamedValues> row = pattern.spellings_in(key);
    if (!row) continue;
    Explanation explanation{&pattern, std::move(*row)};
    const int64_t millis = site.redis(pattern.database).run({"PTTL", key}).checked().integer;
    explanation.exists = millis != -2;
    if (millis >= 0) explanation.ttl = std::chrono::milliseconds(millis);

    const auto value = std::ranges::find_if(
        site.values(), [&](const ValueRule& rule) { return &rule.pattern() == &pattern; });
    explanation.has_select = value != site.values().end();
    if (explanation.has_select && explanation.exists && !site.is_off_limits(key)) {
      compare(site, source, *value, key, explanation);
    }
    explanations.push_back(std::move(explanation));
  }
  return explanations;
}

}  // namespace lockstep::audit
