#include <algorithm>
#include <thread>

#include "base/errors.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/job.h"
#include "config/config.h"
#include "daemon/shards.h"
#include "daemon/worker/worker.h"
#include "lane/sweeps.h"
#include "sources/mysql/client/connection.h"

namespace lockstep::cli {
namespace {

using config::Config;
using Action = lane::SweepOrder::Action;

// A daemon looks for orders once a second.
constexpr Duration daemon_patience = 4s;

using Shares = std::vector<std::string>;

Shares shares_of(const Config& config) {
  if (config.source)
    return config.source->is_kafka() ? daemon::list_shares(*config.source) : Shares{""};
  if (config.publish) throw invalid("workers sweep, not the publisher: use a worker's config");
  config.require_one_primary();
  return {""};
}

std::optional<lane::Checkpoint> checkpoint_of(daemon::LinkedShard& shard, const Shares& shares) {
  std::vector<std::optional<lane::Checkpoint>> found;
  found.reserve(shares.size());
  for (const std::string& share : shares) found.push_back(shard.checkpoint(share));
  return lane::join_checkpoints(found, "");
}

Exit report_status(const Invocation& invocation, const Config& config, const Shares& shares,
                   std::vector<daemon::LinkedShard>& shards) {
  Json::Array json;
  std::string text;
  for (daemon::LinkedShard& shard : shards) {
    const std::optional<lane::Checkpoint> checkpoint = checkpoint_of(shard, shares);
    const lane::SweepPlan plan = checkpoint ? checkpoint->sweeps : lane::SweepPlan();
    const lane::Templates unfinished = plan.unfinished();
    std::vector<std::string> templates;
    for (const rules::Pattern& pattern : config.rules->patterns()) {
      if (unfinished.contains(pattern.fingerprint)) templates.push_back(printable(pattern.text));
    }
    std::string_view state = plan.idle() ? "idle" : "sweeping";
    if (plan.paused) state = "paused";
    if (!checkpoint) state = "no checkpoint";
    json.emplace_back(Json::Object{{"shard", shard.shard.name},
                                   {"state", state},
                                   {"templates", Json::Array(templates.begin(), templates.end())},
                                   {"progress", lane::to_json(plan.progress)}});
    text += fmt::format("{}: {}{}{}", shard.shard.name, state, templates.empty() ? "" : ": ",
                        join(templates, ", "));
    text +=
        plan.progress ? " (" + lane::describe_progress(lane::to_json(plan.progress)) + ")\n" : "\n";
  }
  invocation.report(Json::Object{{"shards", std::move(json)}}, text);
  return Exit::fine;
}

Exit show_sweeps(const Invocation& invocation) {
  const Config config = invocation.load_config();
  const Shares shares = shares_of(config);
  redis::Topology topology(config.redis);
  auto shards = daemon::link_shards(topology, config.sync.state_prefix());
  return report_status(invocation, config, shares, shards);
}

// Later than all that are known, in case a clock is wrong.
int64_t next_number(std::vector<daemon::LinkedShard>& shards, std::span<const std::string> shares) {
  int64_t last = daemon::order_number_now();
  for (daemon::LinkedShard& shard : shards) {
    for (const std::vector<std::string>& list : shard.link.read_orders(shares)) {
      for (const lane::SweepOrder& order : lane::decode_orders(list)) {
        last = std::max(last, order.number);
      }
    }
    for (const std::string& share : shares) {
      if (const auto checkpoint = shard.checkpoint(share)) last = std::max(last, checkpoint->order);
    }
  }
  return last + 1;
}

Exit give_order(const Invocation& invocation, const Config& config, lane::SweepOrder order) {
  const Shares shares = shares_of(config);
  redis::Topology topology(config.redis);
  auto shards = daemon::link_shards(topology, config.sync.state_prefix());
  // One worker is enough to sweep, but any of them may be sweeping.
  const std::span<const std::string> told(shares.data(),
                                          order.action == Action::start ? 1 : shares.size());
  order.number = next_number(shards, told);
  for (daemon::LinkedShard& shard : shards) {
    for (const std::string& share : told) shard.link.push_order(encode(order), share);
  }

  const auto taken = [&](daemon::LinkedShard& shard) {
    return std::ranges::all_of(told, [&](const std::string& share) {
      const std::optional<lane::Checkpoint> checkpoint = shard.checkpoint(share);
      return checkpoint && checkpoint->order >= order.number;
    });
  };
  const TimePoint deadline = Clock::now() + daemon_patience;
  while (!std::ranges::all_of(shards, taken)) {
    if (Clock::now() > deadline) {
      log::warn("no daemon has taken the order yet; it waits in Redis until one does");
      report_status(invocation, config, shares, shards);
      return Exit::problems;
    }
    std::this_thread::sleep_for(50ms);
  }
  return report_status(invocation, config, shares, shards);
}

Exit list_keys(const Invocation& invocation, const Config& config, const lane::Templates& chosen) {
  config.require_rules();
  // Templates match by their columns' types, which only the database knows.
  const mysql::Connection reachable(config.mysql.primary);  // open() would wait for ever.
  stream::make_binlog_source(config.mysql, config.rules)->open({});
  redis::Topology topology(config.redis);
  size_t total = 0;
  for (daemon::LinkedShard& shard : daemon::link_shards(topology, config.sync.state_prefix())) {
    Pacer pacer(config.sync.sweep.scans_per_second);
    daemon::ShardScan scan(*config.rules, config.sync.prefix, chosen);
    for (rules::KeyBatch found; !scan.finished(); found.clear()) {
      const size_t count = pacer.step(500);
      std::this_thread::sleep_until(pacer.book(count, Clock::now()));
      scan.advance(shard.link, count, found);
      for (size_t i = 0; i < found.size(); ++i, ++total) report_key(invocation, found[i]);
    }
  }
  log::info("a sweep would delete {} keys or fields", total);
  return Exit::fine;
}

Exit start(const Invocation& invocation) {
  const Config config = invocation.load_config();
  config.require_any_rule();
  const lane::Templates templates =
      lane::templates_of(*config.rules, chosen_rules(invocation, *config.rules));
  if (invocation.has("--dry-run")) return list_keys(invocation, config, templates);
  return give_order(invocation, config, {Action::start, templates});
}

Command verb(const std::string& name, std::string summary, Action action) {
  return {.name = "sweep " + name,
          .summary = std::move(summary),
          .example = "lockstep sweep " + name,
          .reports = true,
          .run = [action](const Invocation& invocation) {
            return give_order(invocation, invocation.load_config(), {action});
          }};
}

const Registration sweep_command({.name = "sweep",
                                  .summary = "Have the daemon delete every key of some rules",
                                  .example = "lockstep sweep start --table shop.product"});
const Registration start_command({.name = "sweep start",
                                  .summary = "Start a sweep",
                                  .example = "lockstep sweep start --table shop.product --dry-run",
                                  .flags = {table_flag(),
                                            {"--dry-run", "Print the keys, and delete nothing"}},
                                  .reports = true,
                                  .run = start});
const Registration pause_command(verb("pause", "Hold all sweeps, later ones too", Action::pause));
const Registration resume_command(verb("resume", "Go on with held sweeps", Action::resume));
const Registration cancel_command(verb("cancel", "Give up all sweeps, which may leave stale keys",
                                       Action::cancel));
const Registration sweep_status_command({.name = "sweep status",
                                         .summary = "Show each shard's sweeps",
                                         .example = "lockstep sweep status --json",
                                         .reports = true,
                                         .run = show_sweeps});

}  // namespace
}  // namespace lockstep::cli
