#include "daemon/daemon.h"

#include "daemon/lease.h"
#include "daemon/pipeline.h"
#include "daemon/reporter.h"

namespace lockstep::daemon {
namespace {

constexpr Duration tick = lane::Standby::period;
constexpr Duration tick_at_start = 20ms;

std::string lease_key(const LaneContext& context) {
  std::string identity = context.parts.source_name;
  for (const std::string& fingerprint : context.settings.templates) identity += " " + fingerprint;
  return context.parts.options.prefix + "lease:" + redis::sha1_hex(identity).substr(0, 16);
}

std::vector<change::Position> checkpoints_in(const Status& status) {
  std::vector<change::Position> checkpoints;
  checkpoints.reserve(status.shards.size());
  for (const ShardStatus& shard : status.shards) checkpoints.push_back(shard.position);
  return checkpoints;
}

}  // namespace

Daemon::Daemon(DaemonParts parts)
    : parts_(std::move(parts)), context_(std::make_unique<LaneContext>(parts_)) {
  publish({});
}

Daemon::~Daemon() = default;

void Daemon::run(const std::stop_token& stop) {
  Lease lease(context_->client, lease_key(*context_));
  Reporter reporter(parts_);
  std::optional<Pipeline> pipeline;
  bool from_now = parts_.from_now;
  const auto claim = [&](bool is_working) {
    if (!lease.claim(is_working)) {
      pipeline.reset();
    } else if (!pipeline) {
      pipeline.emplace(*context_, std::exchange(from_now, false) && !lease.has_met_another());
    }
  };
  claim(false);
  // A standby must not find its faults when it is needed.
  if (!pipeline && !parts_.source.open(stop)) return;

  const TimePoint settled_at = Clock::now() + 2s;
  while (sleep_for(has_started() || Clock::now() > settled_at ? tick : tick_at_start, stop)) {
    Status status = pipeline ? pipeline->status() : Status();
    if (!pipeline && lease.has_met_another()) status.state = Status::State::standby;
    const bool all_up = status.all_shards_up();
    if (all_up || status.state == Status::State::standby) context_->has_started = true;
    if (all_up) parts_.source.stored(checkpoints_in(status));
    publish(std::move(status));
    reporter.report(this->status(), Clock::now());
    claim(all_up && pipeline->hears_source());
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
