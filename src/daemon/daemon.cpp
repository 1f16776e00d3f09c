#include "daemon/daemon.h"

#include "daemon/pipeline.h"
#include "daemon/reporter.h"
#include "daemon/standby.h"

namespace lockstep::daemon {
namespace {

constexpr Duration tick = 250ms;
constexpr Duration tick_at_start = 20ms;

}  // namespace

Daemon::Daemon(DaemonParts parts)
    : parts_(std::move(parts)), context_(std::make_unique<LaneContext>(parts_)) {
  publish({});
}

Daemon::~Daemon() = default;

void Daemon::run(const std::stop_token& stop) {
  Standby standby(*context_);
  Reporter reporter(parts_);
  std::optional<Pipeline> pipeline;
  if (standby.claim()) {
    pipeline.emplace(*context_, parts_.from_now);
  } else if (!parts_.source.open(stop)) {  // A standby must not find its faults when it is needed.
    return;
  }

  const TimePoint settled_at = Clock::now() + 1s;
  while (sleep_for(has_started() || Clock::now() > settled_at ? tick : tick_at_start, stop)) {
    Status status = pipeline ? pipeline->status() : Status{.state = Status::State::standby};
    if (!pipeline || status.all_shards_up()) context_->has_started = true;
    const bool may_claim = !pipeline || (status.all_shards_up() && pipeline->hears_source());
    if (status.all_shards_up()) {
      std::vector<change::Position> checkpoints;
      checkpoints.reserve(status.shards.size());
      for (const ShardStatus& shard : status.shards) checkpoints.push_back(shard.position);
      parts_.source.stored(checkpoints);
    }
    publish(std::move(status));
    reporter.report(this->status(), Clock::now());

    if (!may_claim) continue;
    if (!standby.claim()) {
      pipeline.reset();
    } else if (!pipeline) {
      pipeline.emplace(*context_, false);
    }
  }
}

void Daemon::publish(Status status) {
  context_->count([&](const Totals& totals) { status.totals = totals; });
  const std::scoped_lock lock(mutex_);
  status_ = std::move(status);
}

bool Daemon::has_started() const { return context_->has_started; }

Status Daemon::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

}  // namespace lockstep::daemon
