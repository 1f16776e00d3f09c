#include "cli/dry_run.h"

#include <cstdio>

#include "base/log.h"
#include "base/text.h"
#include "cli/signals.h"
#include "first_run/keyspace/shadow.h"

namespace lockstep::cli {
namespace {

// Returns false if nobody reads stdout any more, as after `| head`.
bool print_keys(const rules::KeyBatch& keys) {
  std::string lines;
  for (size_t i = 0; i < keys.size(); ++i) {
    const rules::Key key = keys[i];
    lines += printable(key.name) + (key.field ? "\t" + printable(*key.field) : "") + "\n";
  }
  return std::fputs(lines.c_str(), stdout) != EOF && std::fflush(stdout) == 0;
}

void log_report(const first_run::Shadow& shadow) {
  for (const std::string& line : shadow.report()) log::info("{}", line);
}

}  // namespace

Exit dry_run(const config::Config& config, const Invocation& invocation) {
  const Signals signals(15s);
  std::stop_source run;
  const std::stop_callback end_run(signals.stop(), [&] { run.request_stop(); });
  const auto source = stream::make_binlog_source(config.mysql, config.rules);
  const std::optional<change::Position> start = source->open(run.get_token());
  if (!start) return Exit::fine;

  first_run::Shadow shadow(config);
  std::jthread reporter([&](const std::stop_token& done) {
    for (Duration pause = 10s; sleep_for(pause, done); pause = 1min) log_report(shadow);
  });
  const bool as_json = invocation.has("--json");
  const auto take = [&](const change::Batch& batch) {
    shadow.observe(batch);
    if (!as_json && !print_keys(batch.keys)) run.request_stop();
    for (const change::SweepRequest& sweep : batch.sweeps) {
      const bool sweeps = std::ranges::any_of(sweep.rules, [&](rules::RuleIndex rule) {
        return !config.rules->warns_instead(rule, sweep.cause);
      });
      log::warn("would {}: {}", sweeps ? "sweep" : "only warn", sweep.reason);
    }
  };
  log::info("ready: watching the keys that would be deleted; Ctrl-C ends with a report");
  source->follow(*start, take, run.get_token());

  reporter = {};
  shadow.finish();
  log_report(shadow);
  invocation.report(shadow.json(), "");
  return Exit::fine;
}

}  // namespace lockstep::cli
