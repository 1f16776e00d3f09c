#include "audit/upkeep.h"

#include <algorithm>
#include <future>
#include <thread>

#include "audit/refresher.h"
#include "audit/running_audit.h"
#include "audit/warm.h"
#include "base/backoff.h"

namespace lockstep::audit {
namespace {

using DaemonStatus = std::function<daemon::Status()>;

// At exit and at a reload, for the keys of the daemon's last deletes.
constexpr Duration last_refreshes = 2s;

bool is_active(const daemon::Status& status) {
  return status.state == daemon::Status::State::active;
}

// A sweep would delete what a rewrite writes.
bool may_rewrite(const daemon::Status& status) {
  return is_active(status) &&
         std::ranges::all_of(status.shards, [](const daemon::ShardStatus& shard) {
           return shard.up && (!shard.sweeping || shard.sweep_paused);
         });
}

}  // namespace

struct Upkeep::Parts {
  Parts(Setup setup, change::Source& source) : site(std::move(setup)), audit(site, source) {}

  void check_selects(const std::stop_token& stop) const;
  void rewrite_on_schedule(const DaemonStatus& daemon, const std::stop_token& stop);
  void rewrite_if_due(const ValueRule& value, const std::stop_token& stop);

  const Site site;
  Pacer loads{site.setup().values.refreshes_per_second};
  Refresher refresher{site, loads};
  RunningAudit audit;
  std::atomic<uint64_t> rewritten = 0;
};

void Upkeep::Parts::check_selects(const std::stop_token& stop) const {
  try {
    Loader loader(site.setup().mysql, stop);
    for (const ValueRule& value : site.values()) loader.check(value);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::invalid && !stop.stop_requested()) throw;
  }
}

void Upkeep::Parts::rewrite_on_schedule(const DaemonStatus& daemon, const std::stop_token& stop) {
  std::map<const ValueRule*, std::pair<Backoff, TimePoint>> retries;
  while (sleep_for(1s, stop)) {
    for (const ValueRule& value : site.values()) {
      if (!value.spec().rewrite_every || !may_rewrite(daemon())) continue;
      auto& [backoff, retry_at] =
          retries.try_emplace(&value, Backoff(5s, 10min), TimePoint()).first->second;
      if (Clock::now() < retry_at) continue;
      try {
        rewrite_if_due(value, stop);
        backoff.reset();
      } catch (const Error& error) {
        if (stop.stop_requested()) return;
        log::warn("the rewrite of {} is put off: {}", value.describe(), error.what());
        retry_at = Clock::now() + backoff.next();
      }
    }
  }
}

// The schedule is a key that expires. So a restart does not repeat a rewrite, and a Redis that has
// lost its data gets one at once.
void Upkeep::Parts::rewrite_if_due(const ValueRule& value, const std::stop_token& stop) {
  redis::Client& redis = site.redis(value.pattern().database);
  const std::string key =
      fmt::format("{}rewritten:{}", site.setup().sync.prefix, value.pattern().fingerprint);
  const auto period = std::chrono::ceil<cache::Millis>(*value.spec().rewrite_every).count();
  // More time than a period is left if the period has been shortened.
  const int64_t left = redis.run({"PTTL", key}).checked().integer;
  if (left >= 0 && left <= period) return;

  const TimePoint began = Clock::now();
  const Warmed warmed = rewrite(site, value, {loads, stop});
  rewritten += warmed.keys.written;
  if (!warmed.finished) return;
  redis.run({"SET", key, {"1", "PX", period}}).check();
  log::info("rewrote {} keys of {} in {}", warmed.keys.written, value.describe(),
            format_duration(Clock::now() - began));
  if (warmed.keys.failed > 0) {
    log::warn("{} keys were not rewritten, such as {}", warmed.keys.failed, warmed.keys.problem);
  }
}

Upkeep::Upkeep(Setup setup, change::Source& source, const std::stop_token& stop) {
  if (setup.values.specs.empty()) return;
  parts_ = std::make_unique<Parts>(std::move(setup), source);
  parts_->check_selects(stop);
}

Upkeep::~Upkeep() = default;

Upkeep::OnDeleted Upkeep::on_deleted() {
  if (!parts_) return nullptr;
  return [&parts = *parts_](std::span<const rules::Key> keys) {
    if (parts.refresher.has_rules()) parts.refresher.on_deleted(keys);
    parts.audit.on_deleted(keys);
  };
}

void Upkeep::run(const DaemonStatus& daemon, const std::stop_token& stop) {
  if (!parts_) return;
  std::promise<void> refreshed;
  const std::future<void> has_refreshed = refreshed.get_future();
  const std::jthread refreshes([&](const std::stop_token& give_up) {
    if (parts_->refresher.has_rules()) parts_->refresher.run(stop, give_up);
    refreshed.set_value();
  });
  std::jthread audits;
  if (parts_->site.setup().values.audits_per_second > 0) {
    audits = std::jthread([&] { parts_->audit.run([&] { return is_active(daemon()); }, stop); });
  }
  parts_->rewrite_on_schedule(daemon, stop);
  has_refreshed.wait_for(last_refreshes);
}

UpkeepStatus Upkeep::status() const {
  if (!parts_) return {};
  UpkeepStatus status{.refreshed = parts_->refresher.refreshed() + parts_->rewritten,
                      .refreshes_dropped = parts_->refresher.dropped(),
                      .refresh_backlog = parts_->refresher.backlog()};
  parts_->audit.report(status);
  return status;
}

}  // namespace lockstep::audit
