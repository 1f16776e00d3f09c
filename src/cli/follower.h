#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "audit/upkeep.h"
#include "config/config.h"
#include "monitor/alerts.h"
#include "monitor/monitor.h"
#include "monitor/primaries.h"
#include "queue/redis_deleter.h"
#include "queue/retry_loop.h"

namespace lockstep::cli {

/// Hands reloaded rules from the signal thread to the daemon's, and ends the run that they replace.
class Reloads {
 public:
  void offer(config::Config config) {
    const std::scoped_lock lock(mutex_);
    offered_ = std::move(config);
    run_.request_stop();
  }

  /// Starts a run. The source that it returns is stopped by the next offer.
  std::stop_source take(std::optional<config::Config>& offered) {
    const std::scoped_lock lock(mutex_);
    offered = std::exchange(offered_, std::nullopt);
    return run_ = std::stop_source();
  }

 private:
  std::mutex mutex_;
  std::optional<config::Config> offered_;
  std::stop_source run_;
};

/// What outlives a reload, and all primaries share.
class Services {
 public:
  explicit Services(const config::Config& config)
      : alerts(monitor::make_alerts(config.alert)),
        queue(daemon::open_queue(config.retry)),
        site_(config.http, {queue->store(), alerts, config.redis, config.sync.prefix, &daemon}),
        rules_(config.rules) {
    if (config.publish) return;
    deleter_ = queue::make_redis_deleter(config.redis);
    retries_.emplace(queue->store(), *deleter_,
                     queue::RetryLoopOptions{.policy = config.retry.policy,
                                             .alerts = &alerts,
                                             .is_protected = [this](std::string_view key) {
                                               const std::scoped_lock lock(mutex_);
                                               return rules_->is_protected(key);
                                             }});
  }

  /// Has retries spare what these rules protect.
  void protect_by(std::shared_ptr<const rules::RuleSet> rules) {
    const std::scoped_lock lock(mutex_);
    rules_ = std::move(rules);
  }

  monitor::RaisedAlerts alerts;
  std::shared_ptr<Queue> queue;
  monitor::CurrentDaemon daemon;

 private:
  monitor::Monitor site_;
  std::mutex mutex_;
  std::shared_ptr<const rules::RuleSet> rules_;
  std::unique_ptr<queue::Deleter> deleter_;
  std::optional<queue::RetryLoop> retries_;
};

/// Follows one primary for `lockstep sync`, across reloads.
class Follower {
 public:
  Follower(config::Config config, bool from_now);

  /// Its part of a config that has been read again.
  [[nodiscard]] config::Config part_of(const config::Config& whole) const;

  void reload(config::Config part) { reloads_.offer(std::move(part)); }

  /// Throws Error for what an operator must mend.
  void run(Services& services, const std::stop_token& stop);

  /// As run(), for one of several: its faults must not end the others, so it tries again.
  void keep_running(Services& services, const std::stop_token& stop);

  [[nodiscard]] monitor::PrimarySnapshot snapshot() const;

 private:
  void serve(const config::Config& config, Services& services, const std::stop_token& stop);

  template <typename Daemon>
  void watch_and_run(Daemon& daemon, const config::Config& config, const audit::Upkeep* upkeep,
                     const std::stop_token& stop);

  const std::string name_;
  const unsigned database_;
  config::Config config_;
  bool from_now_;
  bool started_ = false;  // The daemon that has ended had got past its checks.
  Reloads reloads_;
  monitor::CurrentDaemon daemon_;
  mutable std::mutex mutex_;
  std::string problem_;
};

}  // namespace lockstep::cli
