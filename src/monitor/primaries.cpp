#include "monitor/primaries.h"

#include <algorithm>

namespace lockstep::monitor {
namespace {

using State = daemon::Status::State;

void add_shards(const PrimarySnapshot& primary, daemon::Status& whole) {
  const daemon::Status& status = primary.daemon.status;
  if (status.state == State::standby) return;
  whole.state = State::active;
  whole.lag = std::max(whole.lag, status.lag);
  for (const daemon::ShardStatus& shard : status.shards) {
    whole.shards.emplace_back(shard).name = primary.name + "/" + shard.name;
  }
  if (!status.shards.empty()) return;
  whole.shards.push_back({.name = primary.name,
                          .problem = primary.problem.empty() ? "connecting" : primary.problem,
                          .lag = status.lag});
}

void add_counts(const SyncSnapshot& daemon, SyncSnapshot& whole) {
  daemon::Totals totals = daemon.status.totals;
  totals.deletes_by_rule.clear();
  for (size_t rule = 0; rule < daemon.rules.size(); ++rule) {
    const RuleSummary& summary = daemon.rules[rule];
    const auto place = static_cast<size_t>(
        std::ranges::find_if(whole.rules,
                             [&](const RuleSummary& known) {
                               return known.table == summary.table && known.keys == summary.keys;
                             }) -
        whole.rules.begin());
    if (place == whole.rules.size()) whole.rules.push_back(summary);
    totals.deletes_by_rule.resize(whole.rules.size());
    totals.deletes_by_rule[place] += daemon.deletes_of(rule);
  }
  whole.status.totals.add(totals);
}

void add_upkeep(const audit::UpkeepStatus& one, audit::UpkeepStatus& whole) {
  whole.refreshed += one.refreshed;
  whole.refreshes_dropped += one.refreshes_dropped;
  whole.consistent += one.consistent;
  whole.stale += one.stale;
  whole.undecided += one.undecided;
  whole.refresh_backlog += one.refresh_backlog;
  if (!one.consistent_share) return;
  const double consistent =
      whole.consistent_share.value_or(0) * static_cast<double>(whole.sample_size) +
      *one.consistent_share * static_cast<double>(one.sample_size);
  whole.sample_size += one.sample_size;
  whole.consistent_share = consistent / static_cast<double>(whole.sample_size);
}

}  // namespace

SyncSnapshot combine(std::span<const PrimarySnapshot> primaries) {
  SyncSnapshot whole{.status = {.state = State::standby}};
  for (const PrimarySnapshot& primary : primaries) {
    whole.max_lag = std::max(whole.max_lag, primary.daemon.max_lag);
    add_shards(primary, whole.status);
    add_counts(primary.daemon, whole);
    add_upkeep(primary.daemon.upkeep, whole.upkeep);
  }
  return whole;
}

}  // namespace lockstep::monitor
