#include "lane/deleter.h"

#include <algorithm>

namespace lockstep::lane {
namespace {

constexpr size_t most_keys_a_step = 4096;

// A page this large keeps Redis busy for well under a millisecond.
constexpr size_t most_swept_a_step = 500;

// Past this a cap is faster than a full inbox drains, and holds up no change.
constexpr double most_fresh_keys = 50'000;

constexpr Duration first_redo_wait = 5s;
constexpr Duration longest_redo_wait = 10min;

}  // namespace

Deleter::Deleter(const Settings& settings, change::Position live, StreamId first_stream)
    : settings_(settings),
      schedule_(settings.rounds, settings.limits, settings.covers, std::move(live), first_stream),
      sweeps_(settings.rules, settings.own_prefix, settings.rounds),
      scans_(settings.scans_per_second) {}

// A quarter of a second's deletes take under half a second at the first rank's share.
void Deleter::set_share(double share) {
  share_ = share;
  const double keys = settings_.deletes.per_second() * share / 4;
  const bool binds = settings_.deletes.per_second() > 0 && keys < most_fresh_keys;
  schedule_.limit_fresh(binds ? std::optional(static_cast<size_t>(keys)) : std::nullopt);
}

size_t Deleter::step_size(const Pacer& pacer, size_t most) const {
  if (pacer.per_second() == 0) return most;
  return std::clamp<size_t>(static_cast<size_t>(static_cast<double>(pacer.step(SIZE_MAX)) * share_),
                            1, most);
}

TimePoint Deleter::due(Rank rank, TimePoint now) const {
  TimePoint at = TimePoint::max();
  if (rank != sweep) {
    at = schedule_.due(rank == fresh ? Schedule::Rank::fresh : Schedule::Rank::late, now);
  } else if (sweeps_.has_found()) {
    at = may_sweep_at_;
  }
  return std::max(at, may_delete_at_);
}

TimePoint Deleter::due(TimePoint now) const { return std::min(due(fresh, now), due(late, now)); }

Action Deleter::next(TimePoint now) {
  if (!unswept_.empty() && now >= redo_at_) sweeps_.request(std::exchange(unswept_, {}), {}, now);
  if (auto replay = schedule_.start_rereading(now)) return std::move(*replay);
  TimePoint wake = std::min({sweeps_.repeat(now), schedule_.rereading_due(),
                             unswept_.empty() ? TimePoint::max() : redo_at_});

  std::optional<Rank> chosen;
  for (const Rank rank : {fresh, late, sweep}) {
    const TimePoint at = due(rank, now);
    wake = std::min(wake, at);
    turns_.at(rank) = std::max(turns_.at(rank), turn_);
    if (at <= now && (!chosen || turns_.at(rank) < turns_.at(*chosen))) chosen = rank;
  }

  // Scans have a pace of their own, and go between the deletes.
  if (sweeps_.wants_page()) {
    const size_t erases_first = chosen == fresh ? 4 : 1;
    if (now >= may_scan_at_ && (!chosen || erases_since_scan_ >= erases_first)) {
      erases_since_scan_ = 0;
      sent_at_ = now;
      return scanning_ = sweeps_.request_page(scans_.step(most_swept_a_step));
    }
    wake = std::min(wake, may_scan_at_);
  }
  if (!chosen) return action::Wait{wake};
  turn_ = turns_.at(*chosen);
  turns_.at(*chosen) += uint64_t{1} << *chosen;
  ++erases_since_scan_;
  return erase(*chosen, now);
}

action::Erase Deleter::erase(Rank rank, TimePoint now) {
  sending_ = rank;
  sent_at_ = now;
  keys_.clear();
  const size_t most = step_size(settings_.deletes, most_keys_a_step);
  if (rank == sweep) {
    found_.clear();
    sweeps_.take(std::min(most, step_size(settings_.sweep_deletes, most_swept_a_step)), found_);
    for (size_t i = 0; i < found_.size(); ++i) keys_.push_back(found_[i]);
    may_sweep_at_ = settings_.sweep_deletes.spend(keys_.size(), now);
  } else {
    slice_ =
        schedule_.take(rank == fresh ? Schedule::Rank::fresh : Schedule::Rank::late, most, now);
    for (size_t i = slice_.begin; i < slice_.end; ++i) keys_.push_back((*slice_.keys)[i]);
  }
  may_delete_at_ = settings_.deletes.spend(keys_.size(), now);
  return {keys_, rank == sweep,
          rank == fresh ? std::optional(slice_.first_visible_at) : std::nullopt};
}

std::span<const rules::Key> Deleter::in_flight() const {
  return sending_ ? std::span(keys_) : std::span<const rules::Key>();
}

void Deleter::hold(RetryId id, std::span<const rules::Key> refused) {
  if (sending_ != sweep) {
    held_[id] = Schedule::Slice{.first_visible_at = slice_.first_visible_at, .span = slice_.span};
    return;
  }
  std::set<rules::RuleIndex> rules;
  for (const rules::Key& key : refused) rules.insert(key.rule);
  held_[id] = templates_of(settings_.rules, std::vector(rules.begin(), rules.end()));
}

void Deleter::done(TimePoint now) {
  if (std::exchange(sending_, std::nullopt) == sweep) {
    swept_ += keys_.size();
    sweeps_.settle(now);
  } else {
    schedule_.done(std::move(slice_), sent_at_);
    slice_ = {};
  }
}

void Deleter::on(ScanPage page, TimePoint now) {
  may_scan_at_ = scans_.spend(scanning_.cost(page), sent_at_);
  sweeps_.on(std::move(page), now);
}

void Deleter::on(event::Retried retried, TimePoint now) {
  auto held = held_.extract(retried.id);
  if (held.empty() || retried.settled) return;
  if (now >= redo_at_) {
    const bool fails_again = now - redo_at_ < std::max<Duration>(redo_wait_, 1min);
    redo_wait_ = std::clamp(fails_again ? 2 * redo_wait_ : first_redo_wait, first_redo_wait,
                            longest_redo_wait);
    redo_at_ = now + redo_wait_;
  }
  if (auto* templates = std::get_if<Templates>(&held.mapped())) {
    unswept_.merge(*templates);
  } else {
    schedule_.redo(std::get<Schedule::Slice>(held.mapped()), redo_at_);
  }
}

Templates Deleter::retrying() const {
  Templates all = unswept_;
  for (const auto& [id, held] : held_) {
    if (const auto* templates = std::get_if<Templates>(&held)) {
      all.insert(templates->begin(), templates->end());
    }
  }
  return all;
}

}  // namespace lockstep::lane
