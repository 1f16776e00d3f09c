#include "base/errors.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/signals.h"
#include "config/config.h"
#include "daemon/deferred/applier.h"
#include "daemon/kafka/topic_worker.h"
#include "daemon/rabbitmq/queue_worker.h"
#include "monitor/alerts.h"
#include "monitor/monitor.h"
#include "queue/redis_deleter.h"
#include "queue/retry_loop.h"

namespace lockstep::cli {
namespace {

// A wrong password ends the worker, but it outlasts an outage.
void check_queue(queue::Store& store) {
  try {
    store.stats();
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::unavailable) throw;
    log::warn("cannot reach the queue yet: {}", error.what());
  }
}

std::vector<mysql::Options> databases_of(const config::Config& config) {
  std::vector<mysql::Options> databases;
  if (!config.mysql.primary.hosts.empty()) databases.push_back(config.mysql.primary);
  for (const config::Config& one : config.primaries) databases.push_back(one.mysql.primary);
  return databases;
}

/// What a worker on a [source] runs with.
struct Setting {
  const config::Config& config;
  queue::Store& queue;
  Alerts& alerts;
  monitor::CurrentDaemon& shown;
  bool from_now;
  std::stop_token stop;

  template <typename Daemon>
  void watch_and_run(Daemon& daemon) const {
    const monitor::CurrentDaemon::Term term(shown, [&] {
      return monitor::SyncSnapshot{daemon.status(), config.sync.max_lag,
                                   monitor::summarise(*config.rules)};
    });
    daemon.run(stop);
  }
};

void follow_source(const daemon::BrokerSourceOptions& source, const Setting& setting) {
  const config::Config& config = setting.config;
  daemon::Intake intake(source, *config.rules, databases_of(config), setting.queue);
  const daemon::TopicWorkerParts parts{source,        config.sync,    config.redis,    intake,
                                       setting.queue, setting.alerts, setting.from_now};
  if (source.is_kafka()) {
    daemon::TopicWorker worker(parts);
    setting.watch_and_run(worker);
  } else {
    daemon::QueueWorker worker(parts);
    setting.watch_and_run(worker);
  }
}

Exit run_worker(const Invocation& invocation) {
  const config::Config config = invocation.load_config();
  if (config.redis.hosts.empty()) throw invalid("{} has no [redis] to delete from", config.file);
  if (config.source) config.require_any_rule();
  const Signals signals;
  monitor::RaisedAlerts alerts(monitor::make_alerts(config.alert));
  const auto queue = daemon::open_queue(config.retry);
  check_queue(queue->store());
  const auto deleter = queue::make_redis_deleter(config.redis);
  const auto applier = config.worker.statements.empty()
                           ? nullptr
                           : daemon::make_applier(config.worker, signals.stop());
  const queue::RetryLoop retries(
      queue->store(), *deleter,
      {.policy = config.retry.policy,
       .alerts = &alerts,
       .applier = applier.get(),
       .is_protected = [&](std::string_view key) { return config.rules->is_protected(key); }});
  monitor::CurrentDaemon daemon;
  const monitor::Monitor site(config.http,
                              {queue->store(), alerts, config.redis, config.sync.prefix,
                               config.source ? &daemon : nullptr, /*is_worker=*/true});
  log::info("{}taking queued deletes{}",
            config.source ? "" : "ready: ", applier ? " and deferred writes" : "");
  if (config.source) {
    follow_source(*config.source, {config, queue->store(), alerts, daemon,
                                   invocation.has("--from-now"), signals.stop()});
  }
  while (sleep_for(1h, signals.stop())) {
  }
  log::info("stopping");
  return Exit::fine;
}

const Registration worker_command(
    {.name = "worker",
     .summary = "Carry out queued deletes, deferred writes and the changes on a broker",
     .example = "lockstep worker --config lockstep.toml",
     .flags = {{"--from-now", "With [source]: do not sweep at start for lack of a checkpoint"}},
     .run = run_worker});

}  // namespace
}  // namespace lockstep::cli
