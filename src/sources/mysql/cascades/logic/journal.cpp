#include "sources/mysql/cascades/logic/journal.h"

#include <algorithm>
#include <utility>

namespace lockstep::cascades {
namespace {

constexpr std::string_view unseen_change = "its tables have just changed in other ways";

size_t bytes_of(const std::string& id, const Outcome& outcome) {
  return (2 * sizeof(Outcome)) + id.size() + outcome.keys.bytes();
}

void merge(const Outcome& from, Outcome& to) {
  for (size_t i = 0; i < from.keys.size(); ++i) to.keys.add(from.keys[i]);
  to.swept.insert(from.swept.begin(), from.swept.end());
  for (const auto& [rule, removal] : from.checked) to.swept.insert(rule);
  if (to.why.empty()) to.why = from.why;
}

// Transactions commit in the order of the log. Rows of an earlier graph cannot join a round.
template <typename Range>
uint64_t last_committed(const Range& events, const Bracket& snapshot) {
  if (snapshot.committing == 0) return UINT64_MAX;
  uint64_t last = 0;
  for (const std::shared_ptr<const Event>& event : events) {
    if (precedes(snapshot.lower, event->stamp.at)) break;
    const bool is_outdated = event->layout().graph != events.back()->layout().graph;
    const uint64_t number = event->stamp.transaction;
    last = std::max(last, is_outdated ? number : number - std::min(number, snapshot.committing));
  }
  return last;
}

}  // namespace

void Journal::restart(TimePoint now) {
  reached_.reset();
  events_.clear();
  event_bytes_ = 0;
  survivors_.clear();
  restarted_at_ = now;
  doubts_.clear();
  causes_.clear();
  first_in_round_.reset();
  unproven_.clear();
}

void Journal::add(std::shared_ptr<const Event> event) {
  if (event_bytes_ + event->bytes() > max_event_bytes) {
    doubt(event->layout().definition().name, event->stamp);
    if (!event->id.empty()) give_up(*event, "too many rows have changed at once");
    return;
  }
  event_bytes_ += event->bytes();
  if (!event->id.empty()) causes_.push_back(event);
  events_.push_back(std::move(event));
}

void Journal::doubt(const std::optional<TableName>& table, const Stamp& stamp) {
  Stamp& latest = doubts_.try_emplace(table, stamp).first->second;
  if (precedes(latest.at, stamp.at)) latest.at = stamp.at;
  latest.visible_by = std::max(latest.visible_by, stamp.visible_by);
}

// Nothing then tells what has become of the rows that it updated.
void Journal::give_up(const Event& cause, std::string_view why) {
  why_given_up_ = why;
  for (const size_t table : cause.reach().updated) {
    doubt(cause.layout().graph->tables[table].name, cause.stamp);
  }
}

void Journal::advance(const binlog::FilePosition& position) {
  reached_ = position;
  prove();
}

bool Journal::has_reached(const binlog::FilePosition& position) const {
  return reached_ && !precedes(*reached_, position);
}

bool Journal::completes(const Bracket& snapshot) const {
  const auto doubt = doubts_.find(std::nullopt);
  return restarted_at_ < snapshot.opened_at &&
         (doubt == doubts_.end() || snapshot.holds(doubt->second));
}

std::set<TableName> Journal::in_doubt(const Bracket& snapshot) const {
  std::set<TableName> tables;
  for (const auto& [table, stamp] : doubts_) {
    if (table && !snapshot.holds(stamp)) tables.insert(*table);
  }
  return tables;
}

void Journal::start_from(const Bracket* snapshot) {
  const uint64_t committed = snapshot != nullptr ? last_committed(events_, *snapshot) : 0;
  const auto is_held = [&](const Stamp& stamp) {
    return snapshot == nullptr || (snapshot->holds(stamp) && stamp.transaction <= committed);
  };
  for (; !causes_.empty(); causes_.pop_front()) {
    if (snapshot != nullptr && snapshot->lacks(causes_.front()->stamp)) break;
    give_up(*causes_.front(), "no snapshot is older than it");
  }
  std::erase_if(events_, [&](const auto& event) {
    if (!is_held(event->stamp)) return false;
    event_bytes_ -= event->bytes();
    return true;
  });
  std::erase_if(survivors_, [&](const Survivor& row) { return is_held(row.stamp); });
}

// A change of the graph puts all tables in doubt, so a snapshot that serves meets only one.
Round Journal::take_round(const binlog::FilePosition& until) {
  Round round{.survivors = survivors_};
  for (const std::shared_ptr<const Event>& event : events_) {
    if (causes_.empty() || precedes(until, event->stamp.at)) break;
    if (event == causes_.front()) {
      if (!first_in_round_) first_in_round_ = event->stamp.at;
      round.causes.push_back(round.events.size());
      causes_.pop_front();
    }
    round.events.push_back(event);
  }
  return round;
}

void Journal::finish(const Round& round, Walked walked, const Bracket& snapshot,
                     std::set<TableName> read, const binlog::FilePosition& read_until) {
  if (!std::exchange(first_in_round_, std::nullopt)) return;  // It has restarted since.
  Outcomes outcomes;
  for (size_t i = 0; i < round.causes.size(); ++i) {
    auto outcome = std::make_shared<Outcome>(std::move(walked.outcomes[i]));
    // Equal events of one compressed transaction have one id.
    std::shared_ptr<const Outcome>& kept = outcomes[round.events[round.causes[i]]->id];
    if (kept) merge(*kept, *outcome);
    kept = std::move(outcome);
  }
  std::ranges::move(walked.survivors, std::back_inserter(survivors_));
  unproven_.push_back({std::move(outcomes), snapshot, std::move(read), read_until});
  prove();
}

void Journal::give_up(const Round& round, std::string_view why) {
  if (!std::exchange(first_in_round_, std::nullopt)) return;
  for (const size_t place : round.causes) give_up(*round.events[place], why);
}

// A table that RENAME has swapped in answers an older snapshot without an error, and wrongly.
void Journal::prove() {
  for (; !unproven_.empty() && has_reached(unproven_.front().read_until); unproven_.pop_front()) {
    const Unproven& round = unproven_.front();
    const auto was_read = [&](const TableName& table) { return round.read.contains(table); };
    if (completes(round.snapshot) && std::ranges::none_of(in_doubt(round.snapshot), was_read)) {
      for (const auto& [id, outcome] : round.outcomes) remember(id, outcome);
    } else {
      why_given_up_ = unseen_change;
      // Its survivors may be wrong too, and later rounds may have gone by them.
      doubt(std::nullopt, {round.read_until});
    }
  }
}

void Journal::remember(const std::string& id, const std::shared_ptr<const Outcome>& outcome) {
  const auto [place, added] = outcomes_.try_emplace(id, outcome);
  if (!added) return;
  oldest_outcomes_.emplace_back(place);
  outcome_bytes_ += bytes_of(id, *place->second);
  for (; outcome_bytes_ > max_outcome_bytes; oldest_outcomes_.pop_front()) {
    outcome_bytes_ -= bytes_of(oldest_outcomes_.front()->first, *oldest_outcomes_.front()->second);
    outcomes_.erase(oldest_outcomes_.front());
  }
}

Journal::Answer Journal::answer(const Event& cause) const {
  if (const auto found = outcomes_.find(cause.id); found != outcomes_.end()) return {found->second};
  for (const Unproven& round : unproven_) {
    const auto found = round.outcomes.find(cause.id);
    if (found != round.outcomes.end()) return {found->second, false};
  }
  const auto may_be_among = [&](const binlog::FilePosition& first) {
    return !precedes(cause.stamp.at, first);
  };
  const bool may_come = !has_reached(cause.stamp.at) ||
                        (first_in_round_ && may_be_among(*first_in_round_)) ||
                        (!causes_.empty() && may_be_among(causes_.front()->stamp.at));
  return {.is_final = !may_come};
}

}  // namespace lockstep::cascades
