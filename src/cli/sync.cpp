#include <deque>
#include <thread>
#include <utility>
#include <vector>

#include "base/log.h"
#include "cli/command.h"
#include "cli/dry_run.h"
#include "cli/primary.h"
#include "cli/signals.h"
#include "config/config.h"
#include "monitor/snapshot.h"

namespace lockstep::cli {
namespace {

using config::Config;
using Primaries = std::deque<Primary>;

// All are checked before any is told, so that a wrong config changes nothing.
void reload(Primaries& primaries, const Config& config) {
  std::vector<Config> parts;
  parts.reserve(primaries.size());
  for (const Primary& primary : primaries) parts.push_back(primary.part_of(config));
  for (size_t i = 0; i < parts.size(); ++i) primaries[i].reload(parts[i]);
}

monitor::SyncSnapshot describe(const Primaries& primaries) {
  std::vector<monitor::PrimarySnapshot> each;
  each.reserve(primaries.size());
  for (const Primary& primary : primaries) each.push_back(primary.snapshot());
  return each.size() == 1 ? each.front().daemon : monitor::combine(each);
}

Exit run_sync(const Invocation& invocation) {
  const Config config = invocation.load_config();
  if (invocation.has("--dry-run")) {
    config.require_rules();
    return dry_run(config, invocation);
  }
  std::optional<Shared> shared;
  Primaries primaries;
  for (const Config& one : config.primaries.empty() ? std::vector{config} : config.primaries) {
    one.require_rules();
    primaries.emplace_back(one, shared, invocation.has("--from-now"));
  }
  if (invocation.has("--json")) {
    log::error("--json goes with --dry-run");
    return Exit::usage;
  }

  const Signals signals(10s, [&] { reload(primaries, invocation.load_config()); });
  shared.emplace(config);
  const monitor::CurrentDaemon::Term term(shared->daemon, [&] { return describe(primaries); });
  if (primaries.size() == 1) {
    primaries.front().run(signals.stop());
  } else {
    std::vector<std::jthread> threads;
    for (Primary& primary : primaries) {
      threads.emplace_back([&] { primary.keep_running(signals.stop()); });
    }
  }
  log::info("stopped");
  return Exit::fine;
}

const Registration sync_command(
    {.name = "sync",
     .summary = "Follow the binlog and delete the keys of changed rows",
     .example = "lockstep sync --config lockstep.toml",
     .flags = {{"--from-now", "Do not sweep at start for lack of a checkpoint, or for a new rule"},
               {"--dry-run", "Delete nothing: print the keys, and report how many are cached"},
               {"--json", "With --dry-run: print the last report as JSON, and no keys"}},
     .run = run_sync});

}  // namespace
}  // namespace lockstep::cli
