#include "daemon/reporter.h"

#include <utility>

#include "base/log.h"
#include "rules/rule_set.h"

namespace lockstep::daemon {
namespace {

constexpr Duration progress_interval = 1min;

std::string count_of(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

void report_lag(Duration lag, const SyncOptions& options, Alerts& alerts) {
  if (lag > options.max_lag) {
    alerts.raise(Alert::lag, options.primary,
                 fmt::format("deletes are {} behind the database, past [sync] max_lag = {}",
                             format_duration(lag), format_duration(options.max_lag)));
  } else {
    alerts.clear(Alert::lag, options.primary);
  }
}

void Reporter::report(const Status& status, TimePoint now) {
  const bool stands_by = status.state == Status::State::standby;
  if (std::exchange(said_standby_, stands_by) != stands_by) {
    log::info("{}", stands_by ? "standing by: another daemon with this config is active"
                              : "taking over: the other daemon has stopped or cannot work");
    said_ready_ = false;
  }
  if (!said_ready_ && status.all_shards_up()) {
    said_ready_ = true;
    log::info("ready: {} from {} into {}", count_of(parts_.rules.size(), "rule"),
              parts_.source_name, count_of(status.shards.size(), "Redis shard"));
  }

  report_lag(status.lag, parts_.options, parts_.alerts);
  if (std::ranges::none_of(status.shards, &ShardStatus::sweeping)) {
    parts_.alerts.clear(Alert::forced_sweep, parts_.options.primary);
  }
  if (!stands_by && now - reported_at_ >= progress_interval) report_progress(status, now);
}

void Reporter::report_progress(const Status& status, TimePoint now) {
  const Totals& totals = status.totals;
  std::string states;
  const auto mention = [&](std::string_view state, const auto& is_in_it) {
    const auto count = static_cast<uint64_t>(std::ranges::count_if(status.shards, is_in_it));
    if (count > 0) states += fmt::format(", {} {}", count_of(count, "shard"), state);
  };
  mention("down", [](const ShardStatus& shard) { return !shard.up; });
  mention("replaying", &ShardStatus::replaying);
  mention("sweeping", &ShardStatus::sweeping);
  log::info("in the last {}: {} changed, {} sent, {} removed; lag {}{}",
            format_duration(now - reported_at_), count_of(totals.rows - reported_.rows, "row"),
            count_of(totals.deletes - reported_.deletes, "delete"),
            count_of(totals.removed - reported_.removed, "key"), format_duration(status.lag),
            states);
  reported_ = totals;
  reported_at_ = now;
}

}  // namespace lockstep::daemon
