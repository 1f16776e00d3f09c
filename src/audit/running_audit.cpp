#include "audit/running_audit.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "audit/audit.h"
#include "base/random.h"
#include "values/key_finder.h"

namespace lockstep::audit {
namespace {

constexpr Duration window_length = 5min;
constexpr Duration pause_after_failure = 5s;
constexpr size_t most_changed_keys = 10'000;

// A review may read some binlog again. Resting this many times as long keeps that cheap.
constexpr int rest_per_review = 50;
constexpr Duration longest_rest = 1min;

// Redis also holds other keys, so more are drawn than are needed.
constexpr size_t draws_per_key = 2;

// A hot key comes up many times, and would count as many.
rules::KeyBatch first_distinct(const rules::KeyBatch& keys, size_t most) {
  std::set<std::pair<uint16_t, std::string_view>> seen;
  rules::KeyBatch distinct;
  for (size_t i = 0; i < keys.size() && distinct.size() < most; ++i) {
    if (seen.emplace(keys[i].database, keys[i].name).second) distinct.add(keys[i]);
  }
  return distinct;
}

}  // namespace

RunningAudit::RunningAudit(const values::Context& context, change::Source& source)
    : context_(context),
      source_(source),
      per_second_(std::min(static_cast<size_t>(std::ceil(context.setup().values.audits_per_second)),
                           values::most_keys_a_batch)),
      is_audited_(context.rules().size()) {
  for (const values::ValueRule& value : context.values()) is_audited_[value.spec().rule] = true;
}

void RunningAudit::on_deleted(std::span<const rules::Key> keys) {
  if (wanted_.load(std::memory_order_relaxed) <= 0 || keys.empty()) return;
  // A row's keys lie side by side, so a short stretch from anywhere holds one of each rule.
  constexpr size_t stretch = 32;
  const size_t start = keys.size() > stretch ? random_number() % (keys.size() - stretch) : 0;
  // What is there after the second delete stays until it expires.
  const TimePoint due = Clock::now() + context_.setup().sync.last_repeat() + 1s;
  for (const rules::Key& key : keys.subspan(start, std::min(stretch, keys.size()))) {
    if (!is_audited_[key.rule]) continue;
    if (--wanted_ < 0) return;
    const std::scoped_lock lock(mutex_);
    if (changed_.size() < most_changed_keys)
      changed_.push_back({std::string(key.name), key.database, due});
  }
}

rules::KeyBatch RunningAudit::take_changed() {
  const size_t share = (per_second_ * 3 + 3) / 4;
  wanted_ = static_cast<int64_t>(share);
  rules::KeyBatch keys;
  const TimePoint now = Clock::now();
  const std::scoped_lock lock(mutex_);
  for (; keys.size() < share && !changed_.empty() && changed_.front().due <= now;
       changed_.pop_front()) {
    keys.add({.name = changed_.front().key, .database = changed_.front().database});
  }
  return keys;
}

void RunningAudit::run(const std::function<bool()>& is_active, const std::stop_token& stop) {
  while (sleep_for(250ms, stop)) {
    try {
      if (is_active()) work(is_active, stop);
    } catch (const Error& error) {
      if (!stop.stop_requested()) warnings_.warn("the running audit pauses: {}", error.what());
      sleep_for(pause_after_failure, stop);
    }
  }
}

void RunningAudit::work(const std::function<bool()>& is_active, const std::stop_token& stop) {
  std::vector<rules::RuleIndex> audited;
  for (const values::ValueRule& value : context_.values()) audited.push_back(value.spec().rule);
  values::KeySampler sampler(context_, audited, stop);
  Judge judge(context_, source_, stop, [this](const Finding& finding) { record(finding); });
  TimePoint rested_at;
  do {
    rules::KeyBatch keys = take_changed();
    sampler.draw(per_second_ * draws_per_key, keys);
    if (!judge.is_full()) examine_keys(context_, first_distinct(keys, per_second_), judge);

    const TimePoint now = Clock::now();
    if (now < rested_at) continue;
    judge.review();
    rested_at = now + std::min((Clock::now() - now) * rest_per_review, longest_rest);
  } while (sleep_for(1s, stop) && is_active());
}

void RunningAudit::record(const Finding& finding) {
  const bool is_stale = finding.verdict == Verdict::stale;
  // The difference is left out: values do not belong in a log.
  if (is_stale) warnings_.warn("\"{}\" is stale: see `lockstep explain`", finding.key);
  if (finding.verdict == Verdict::unreadable) {
    warnings_.warn("cannot audit \"{}\": {}", finding.key, finding.detail);
  }
  const TimePoint now = Clock::now();
  const std::scoped_lock lock(mutex_);
  if (!is_stale && finding.verdict != Verdict::consistent) {
    ++totals_.undecided;
    return;
  }
  while (!window_.empty() && now - window_.front().began > window_length) window_.pop_front();
  if (window_.empty() || now - window_.back().began >= 1s) window_.push_back({now});
  ++(is_stale ? totals_.stale : totals_.consistent);
  ++(is_stale ? window_.back().stale : window_.back().consistent);
}

void RunningAudit::report(ValueCounts& status) const {
  const TimePoint now = Clock::now();
  const std::scoped_lock lock(mutex_);
  status.consistent = totals_.consistent;
  status.stale = totals_.stale;
  status.undecided = totals_.undecided;
  uint64_t consistent = 0;
  for (const Second& second : window_) {
    if (now - second.began > window_length) continue;
    consistent += second.consistent;
    status.sample_size += second.consistent + second.stale;
  }
  if (status.sample_size == 0) return;
  status.consistent_share =
      static_cast<double>(consistent) / static_cast<double>(status.sample_size);
}

}  // namespace lockstep::audit
