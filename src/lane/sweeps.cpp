#include "lane/sweeps.h"

#include <algorithm>

namespace lockstep::lane {
namespace {

constexpr Duration rest_between_walks = 100ms;

}  // namespace

Templates templates_of(const rules::RuleSet& rules, std::span<const rules::RuleIndex> chosen) {
  Templates templates;
  const std::span<const rules::Pattern> patterns = rules.patterns();
  for (const rules::RuleIndex rule : chosen) {
    for (const auto& pattern :
         std::ranges::equal_range(patterns, rule, {}, &rules::Pattern::rule)) {
      templates.insert(pattern.fingerprint);
    }
  }
  return templates;
}

Sweeps::Sweeps(const rules::RuleSet& rules, std::string_view own_prefix, Rounds rounds)
    : rounds_(std::move(rounds)), scan_(rules, own_prefix) {
  for (const rules::Pattern& pattern : rules.patterns()) {
    patterns_.emplace(pattern.fingerprint, &pattern);
  }
}

void Sweeps::request(const Templates& templates, const Visibility& seen, TimePoint now) {
  for (const std::string& fingerprint : templates) {
    const auto pattern = patterns_.find(fingerprint);
    if (pattern == patterns_.end()) continue;
    Debt& debt = debts_[fingerprint];
    debt.pattern = pattern->second;
    debt.seen.extend(seen);
    debt.round = rounds_.after(now, debt.seen);
    walk_again(debt);
    next_repeat_ = now;
  }
}

void Sweeps::walk_again(Debt& debt) {
  const std::string& fingerprint = debt.pattern->fingerprint;
  if (!scan_.has(fingerprint) || scan_.has_begun(fingerprint)) debt.again = true;
}

// A pass is stored only once its repeats are made. Of the others, nothing is known.
void Sweeps::restore(const SweepPlan& plan, TimePoint now) {
  paused_ = plan.paused;
  request(plan.owed, {now}, now);
  if (!plan.pass) return;
  for (const std::string& fingerprint : plan.pass->templates) {
    const auto found = patterns_.find(fingerprint);
    if (found == patterns_.end() || debts_.contains(fingerprint)) continue;
    const rules::Pattern& pattern = *found->second;
    if (pattern.database < plan.pass->database) continue;
    debts_[fingerprint] = {.pattern = &pattern, .round = rounds_.count()};
    scan_.start(pattern, pattern.database == plan.pass->database ? plan.pass->cursor : "0");
  }
}

void Sweeps::cancel() {
  debts_.clear();
  scan_.clear();
  paused_ = false;
}

TimePoint Sweeps::repeat(TimePoint now) {
  if (now < next_repeat_) return next_repeat_;
  next_repeat_ = TimePoint::max();
  for (auto& [fingerprint, debt] : debts_) {
    if (debt.round < rounds_.count() && rounds_.due(debt.round, debt.seen) <= now) {
      debt.round = rounds_.after(now, debt.seen);
      if (scan_.has_begun(fingerprint) && !std::exchange(debt.restarted, true)) {
        scan_.start(*debt.pattern);
        debt.again = false;
      }
      walk_again(debt);
    }
    if (debt.round < rounds_.count()) {
      next_repeat_ = std::min(next_repeat_, rounds_.wake(debt.round, debt.seen, now));
    }
    if (!debt.again || scan_.has(fingerprint)) continue;
    if (now < debt.rests_until) {
      next_repeat_ = std::min(next_repeat_, debt.rests_until);
    } else {
      scan_.start(*debt.pattern);
      debt.again = debt.restarted = false;
    }
  }
  return next_repeat_;
}

void Sweeps::on(ScanPage page, TimePoint now) {
  scan_.on(std::move(page));
  settle(now);
}

void Sweeps::settle(TimePoint now) {
  for (const std::string& fingerprint : scan_.collect_finished()) {
    Debt& debt = debts_.at(fingerprint);
    debt.rests_until = now + rest_between_walks;
    next_repeat_ = now;
    if (!debt.again && debt.round == rounds_.count()) debts_.erase(fingerprint);
  }
}

SweepPlan Sweeps::plan() const {
  SweepPlan plan{.paused = paused_};
  Templates last_walks;
  for (const auto& [fingerprint, debt] : debts_) {
    plan.owed.insert(fingerprint);
    if (!debt.again && debt.round == rounds_.count()) last_walks.insert(fingerprint);
  }
  plan.pass = scan_.largest_pass(last_walks);
  if (plan.pass) {
    for (const std::string& fingerprint : plan.pass->templates) plan.owed.erase(fingerprint);
  }
  return plan;
}

}  // namespace lockstep::lane
