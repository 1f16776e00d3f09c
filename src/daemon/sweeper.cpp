#include "daemon/sweeper.h"

#include <algorithm>

#include "base/log.h"

namespace lockstep::daemon {
namespace {

using rules::SweepCause;

// A page this large keeps Redis busy for well under a millisecond.
constexpr size_t most_swept_a_step = 500;
constexpr Duration rest_between_passes = 100ms;

}  // namespace

Sweeper::Sweeper(LaneContext& context, std::string shard, ShardLink& link, Eraser& eraser)
    : context_(context),
      shard_(std::move(shard)),
      link_(link),
      eraser_(eraser),
      scans_(context.parts.options.sweep.scans_per_second) {}

void Sweeper::restore(lane::SweepPlan plan) {
  plan_ = std::move(plan);
  announced_ = !plan_.idle();
  if (announced_) log::info("shard {}: an unfinished sweep goes on", shard_);
}

// Cascades can ask for the same sweep many times a second.
bool Sweeper::may_say(const std::string& line) {
  const TimePoint now = Clock::now();
  std::erase_if(said_at_, [&](const auto& said) { return now - said.second > 10s; });
  return said_at_.size() < 100 && said_at_.emplace(line, now).second;
}

void Sweeper::request(const change::SweepRequest& request, bool is_final, bool repeat) {
  const rules::RuleSet& rules = context_.parts.rules;
  std::vector<rules::RuleIndex> swept;
  for (const rules::RuleIndex rule : request.rules) {
    if (!rules.warns_instead(rule, request.cause)) {
      swept.push_back(rule);
    } else if (!repeat && may_say(request.reason + rules.describe(rule))) {
      log::warn("{}: keys of {} may be stale, since its policy for \"{}\" is to warn, not sweep",
                request.reason, rules.describe(rule), name_of(request.cause));
    }
  }
  const lane::Templates templates = templates_of(rules, swept);
  if (templates.empty()) return;
  owe(templates, is_final);
  if (repeat) return;

  context_.count(
      [&](Totals& all) { ++all.sweeps_by_cause.at(static_cast<size_t>(request.cause)); });
  if (request.cause != SweepCause::start && request.cause != SweepCause::manual) {
    context_.parts.alerts.raise(Alert::forced_sweep, context_.parts.options.primary,
                                request.reason);
  }
  if (!may_say(request.reason)) return;
  announced_ = true;
  log::warn("shard {}: sweeping the keys of {} ({}): {}{}", shard_,
            swept.size() == 1 ? rules.describe(swept[0]) : fmt::format("{} rules", swept.size()),
            name_of(request.cause), request.reason,
            plan_.paused ? "; sweeps are paused until `lockstep sweep resume`" : "");
}

void Sweeper::owe(const lane::Templates& templates, bool is_final) {
  for (const std::string& fingerprint : templates) {
    if (is_final) {
      awaited_.erase(fingerprint);
    } else {
      awaited_.insert(fingerprint);
    }
  }
  plan_.request(templates, is_final);
  if (!plan_.pass) abandon_scan();
}

void Sweeper::cancel() {
  if (!plan_.idle()) log::warn("shard {}: sweep cancelled, so stale keys may remain", shard_);
  plan_.cancel();
  awaited_.clear();
  abandon_scan();
  announced_ = false;
  unreported_ = 0;
}

void Sweeper::abandon_scan() {
  scan_.reset();
  found_.clear();
  found_done_ = 0;
}

TimePoint Sweeper::next_due() const {
  return plan_.paused || plan_.idle() ? TimePoint::max() : std::max(resume_at_, eraser_.free_at());
}

void Sweeper::work(TimePoint now) {
  if (now < next_due()) return;
  if (!plan_.pass) plan_.start_pass();
  if (!scan_) scan_.emplace(context_.parts.rules, context_.parts.options.prefix, *plan_.pass);

  if (found_.empty() && !scan_->finished()) {
    const size_t count = scans_.step(most_swept_a_step);
    scan_->advance(link_, count, found_);
    resume_at_ = scans_.spend(count, now);
  }
  if (!found_.empty()) erase_found();
  if (!found_.empty()) return;
  scan_->record(*plan_.pass);
  if (scan_->finished()) finish_pass();
}

void Sweeper::erase_found() {
  const size_t most = context_.deletes.step(context_.sweep_deletes.step(most_swept_a_step));
  std::vector<rules::Key> keys;
  while (keys.size() < most && found_done_ < found_.size()) keys.push_back(found_[found_done_++]);
  eraser_.erase(keys);
  if (context_.parts.on_deleted) context_.parts.on_deleted(keys);
  resume_at_ = std::max(resume_at_, context_.sweep_deletes.spend(keys.size(), Clock::now()));
  unreported_ += keys.size();
  context_.count([&](Totals& totals) { totals.swept += keys.size(); });
  if (found_done_ == found_.size()) {
    found_.clear();
    found_done_ = 0;
  }
}

void Sweeper::finish_pass() {
  const bool was_final = !plan_.pass->early;
  plan_.pass.reset();
  scan_.reset();
  resume_at_ = std::max(resume_at_, Clock::now() + rest_between_passes);
  if (!was_final || !plan_.idle()) return;
  if (announced_) log::info("shard {}: sweep finished, {} keys deleted", shard_, unreported_);
  announced_ = false;
  unreported_ = 0;
}

}  // namespace lockstep::daemon
