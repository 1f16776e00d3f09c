#include "cli/follower.h"

#include <thread>
#include <vector>

#include "base/backoff.h"
#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/daemon.h"
#include "daemon/kafka/publisher.h"

namespace lockstep::cli {
namespace {

using config::Config;

std::string source_name(const Config& config) {
  if (!config.sync.primary.empty()) return config.sync.primary;
  std::vector<std::string> hosts;
  hosts.reserve(config.mysql.primary.hosts.size());
  for (const Address& host : config.mysql.primary.hosts) hosts.push_back(host.text());
  return join(hosts, ",");
}

Config with_rules_of(Config config, const Config& reloaded) {
  config.rules = reloaded.rules;
  config.values.specs = reloaded.values.specs;
  return config;
}

}  // namespace

Follower::Follower(Config config, bool from_now)
    : name_(config.sync.primary),
      database_(config.redis.database),
      config_(std::move(config)),
      from_now_(from_now) {}

Config Follower::part_of(const Config& whole) const {
  Config part = name_.empty() ? whole : whole.primary(name_);
  part.require_rules();
  // The rules would go to the new URL's database on the old URL's server.
  if (part.redis.database != database_) {
    throw invalid("the Redis URL names another database, which takes a restart");
  }
  return part;
}

void Follower::run(Services& services, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::optional<Config> reloaded;
    std::stop_source run = reloads_.take(reloaded);
    const std::stop_callback end_run(stop, [&] { run.request_stop(); });
    if (reloaded) log::info("reloading the rules; other settings change only with a restart");
    const Config current = reloaded ? with_rules_of(config_, *reloaded) : config_;
    started_ = false;
    try {
      serve(current, services, run.get_token());
      if (started_) config_ = current;  // The next reload may have cut the checks short.
    } catch (const Error& error) {
      if (started_) config_ = current;
      if (!reloaded || started_) throw;
      log::error("keeping the old rules: {}", error.what());
    }
  }
}

void Follower::keep_running(Services& services, const std::stop_token& stop) {
  Backoff backoff(1s, 30s);
  do {
    try {
      run(services, stop);
    } catch (const Error& error) {
      const std::scoped_lock lock(mutex_);
      if (std::exchange(problem_, error.what()) != error.what()) {
        log::error("the primary {} is not being followed: {}", name_, error.what());
      }
      services.alerts.raise(Alert::lag, name_, "it is not being followed: " + problem_);
      if (started_) backoff.reset();
    }
  } while (sleep_for(backoff.next(), stop));
}

monitor::PrimarySnapshot Follower::snapshot() const {
  const std::scoped_lock lock(mutex_);
  return {name_, daemon_.snapshot(), problem_};
}

template <typename Daemon>
void Follower::watch_and_run(Daemon& daemon, const Config& config, const audit::Upkeep* upkeep,
                             const std::stop_token& stop) {
  from_now_ = false;
  const monitor::CurrentDaemon::Term term(daemon_, [&] {
    return monitor::SyncSnapshot{daemon.status(), config.sync.max_lag,
                                 monitor::summarise(*config.rules),
                                 upkeep != nullptr ? upkeep->status() : audit::UpkeepStatus()};
  });
  try {
    daemon.run(stop);
  } catch (const Error&) {
    started_ = daemon.has_started();
    throw;
  }
  started_ = daemon.has_started();
}

void Follower::serve(const Config& config, Services& services, const std::stop_token& stop) {
  services.protect_by(config.rules);
  const auto source = stream::make_binlog_source(config.mysql, config.rules);
  if (config.publish) {
    daemon::Publisher publisher({*config.publish, config.sync, *config.rules, *source,
                                 source_name(config), services.alerts, from_now_});
    return watch_and_run(publisher, config, nullptr, stop);
  }
  audit::Upkeep upkeep(config.audit_setup(), *source, stop);
  daemon::Daemon daemon({.options = config.sync,
                         .redis = config.redis,
                         .rules = *config.rules,
                         .source = *source,
                         .source_name = source_name(config),
                         .queue = services.queue->store(),
                         .alerts = services.alerts,
                         .from_now = from_now_,
                         .on_deleted = upkeep.on_deleted()});
  const std::jthread upkeeper(
      [&](const std::stop_token& done) { upkeep.run([&] { return daemon.status(); }, done); });
  watch_and_run(daemon, config, &upkeep, stop);
}

}  // namespace lockstep::cli
