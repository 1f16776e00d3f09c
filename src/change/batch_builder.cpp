#include "change/batch_builder.h"

#include <algorithm>

namespace lockstep::change {

void request_sweep(Batch& batch, rules::SweepCause cause, std::span<const rules::RuleIndex> rules,
                   std::string_view reason, const std::optional<Removal>& removal) {
  if (rules.empty()) return;
  auto request = std::ranges::find_if(batch.sweeps, [&](const SweepRequest& earlier) {
    return earlier.cause == cause && earlier.removal == removal && earlier.templates.empty();
  });
  if (request == batch.sweeps.end()) {
    request = batch.sweeps.insert(request, {cause, {}, std::string(reason), removal});
  }
  for (const rules::RuleIndex rule : rules) {
    const auto place = std::ranges::lower_bound(request->rules, rule);
    if (place == request->rules.end() || *place != rule) request->rules.insert(place, rule);
  }
}

void BatchBuilder::hand_over(const Sink& sink, TimePoint now) {
  if (batch_.position) position_due_ = now + position_period;
  sink(batch_);
  batch_.keys.clear();
  batch_.origins.clear();
  batch_.sweeps.clear();
  batch_.position.reset();
  batch_.reached.reset();
  batch_.replicated_at.reset();
  batch_.rows = 0;
  batch_.migrated = false;
}

}  // namespace lockstep::change
