#include "daemon/lane.h"

#include "base/backoff.h"
#include "base/log.h"
#include "daemon/session.h"
#include "redis/topology.h"

namespace lockstep::daemon {
namespace {

// A shard that fails sooner after a reconnect never recovered, and its replays must not come fast.
constexpr Duration steady_after = 5s;

}  // namespace

Lane::Lane(const LaneHost& host, redis::Shard shard, bool is_first)
    : host_(host),
      shard_(std::move(shard)),
      is_first_(is_first),
      status_{.name = shard_.name, .problem = "connecting"} {}

void Lane::start() {
  if (thread_.joinable()) return;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Lane::~Lane() {
  thread_.request_stop();
  inbox_->close();
  thread_ = {};
  host_.context.parts.alerts.clear(Alert::shard_down, name());
}

void Lane::finish() {
  finishing_ = true;
  inbox_->finish();
  if (!status().up) thread_.request_stop();
}

void Lane::await_end(TimePoint deadline) {
  std::unique_lock lock(mutex_);
  ended_changed_.wait_until(lock, deadline, [&] { return ended_; });
}

ShardStatus Lane::status() const {
  const std::scoped_lock lock(mutex_);
  ShardStatus status = status_;
  if (!status.up && down_since_) status.lag += Clock::now() - *down_since_;
  return status;
}

void Lane::run(const std::stop_token& stop) {
  Backoff backoff(20ms, 1s);
  do {
    const TimePoint began = Clock::now();
    try {
      serve(stop);
    } catch (const Error& error) {
      inbox_->close();
      if (stop.stop_requested() || finishing_) break;
      if (status().up && Clock::now() - began > steady_after) {
        backoff.reset();
        failures_ = 0;
      }
      if (error.kind() == Error::Kind::invalid && !host_.context.has_started) {
        host_.fail(error);
        break;
      }
      report_failure(error);
    }
  } while (!finishing_ && sleep_for(backoff.next(), stop));
  inbox_->close();
  const std::scoped_lock lock(mutex_);
  ended_ = true;
  ended_changed_.notify_all();
}

void Lane::serve(const std::stop_token& stop) {
  Session session(*this, host_.context.client.topology().connect(master(), stop));
  session.begin(is_first_);
  is_first_ = false;
  if (failures_ > 0) log::info("shard {} is back; replaying from its checkpoint", name());
  host_.context.parts.alerts.clear(Alert::shard_down, name());
  session.run(stop);
}

void Lane::report_failure(const Error& error) {
  host_.context.client.topology().request_refresh();
  bool is_news = false;
  publish([&](ShardStatus& status) {
    is_news = status.problem != error.what();
    if (status.up) down_since_ = Clock::now();
    status.up = false;
    status.problem = error.what();
  });
  if (is_news) log::warn("shard {} is down, and will be tried again: {}", name(), error.what());
  // One failure is a cut connection or a failover, which the next connection mends.
  if (++failures_ > 1) host_.context.parts.alerts.raise(Alert::shard_down, name(), error.what());
}

}  // namespace lockstep::daemon
