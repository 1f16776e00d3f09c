#include "audit/explain.h"

#include <algorithm>

#include "audit/audit.h"

namespace lockstep::audit {
namespace {

void compare(const values::Context& context, change::Source& source, const values::ValueRule& value,
             const std::string& key, Explanation& explanation) {
  const std::optional<values::Target> target = value.target_of(key);
  if (!target) return;
  Judge judge(context, source, {}, [&](const Finding& finding) {
    explanation.verdict = finding.verdict;
    explanation.detail = finding.detail;
  });
  judge.examine(value, {&*target, 1});
  review_all(judge, {});
}

}  // namespace

std::vector<Explanation> explain(const values::Context& context, change::Source& source,
                                 const std::string& key) {
  std::vector<Explanation> explanations;
  for (const rules::Pattern& pattern : context.rules().patterns()) {
    std::optional<rules::NamedValues> row = pattern.spellings_in(key);
    if (!row) continue;
    Explanation explanation{&pattern, std::move(*row)};
    const int64_t millis = context.redis(pattern.database).run({"PTTL", key}).checked().integer;
    explanation.exists = millis != -2;
    if (millis >= 0) explanation.ttl = std::chrono::milliseconds(millis);

    const auto value = std::ranges::find_if(context.values(), [&](const values::ValueRule& rule) {
      return &rule.pattern() == &pattern;
    });
    explanation.has_select = value != context.values().end();
    if (explanation.has_select && explanation.exists && !context.is_off_limits(key)) {
      compare(context, source, *value, key, explanation);
    }
    explanations.push_back(std::move(explanation));
  }
  return explanations;
}

}  // namespace lockstep::audit
