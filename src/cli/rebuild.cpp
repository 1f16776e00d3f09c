#include "base/log.h"
#include "base/text.h"
#include "cache/maintenance.h"
#include "cli/job.h"
#include "values/key_finder.h"
#include "values/table_walk.h"

namespace lockstep::cli {
namespace {

bool in_maintenance(const values::Context& context) {
  return cache::read_maintenance(context.redis(), context.setup().sync.prefix).has_value();
}

// What cannot be written back must be found before anything is deleted.
void check_tables(Job& job) {
  values::Loader loader(job.context().setup().mysql, job.pace().stop);
  for (const values::ValueRule* value : job.values()) {
    for (const mysql::TableName& table : values::tables_of(*value, loader.connection())) {
      const values::TableWalk checked(*value, table, loader.connection());
    }
  }
}

Exit list_keys(const Invocation& invocation, Job& job) {
  uint64_t total = 0;
  const bool finished =
      scan_keys(job.context(), job.rules(), job.pace(), [&](const rules::KeyBatch& keys) {
        for (size_t i = 0; i < keys.size(); ++i, ++total) report_key(invocation, keys[i]);
      });
  log::info("a rebuild would delete {} keys or fields", total);
  return finished ? Exit::fine : Exit::problems;
}

Report sweep(Job& job) {
  const values::Context& context = job.context();
  const values::Pace pace = job.pace();
  // While clients use the cache, each delete is a miss for the database to answer.
  Pacer misses(context.setup().sync.sweep.deletes_per_second);
  uint64_t swept = 0;
  const bool finished = scan_keys(context, job.rules(), pace, [&](const rules::KeyBatch& keys) {
    const size_t step = in_maintenance(context) ? 0 : misses.step(keys.size());
    rules::KeyBatch some;
    for (size_t i = 0; i < keys.size(); ++i) {
      some.add(keys[i]);
      if (some.size() != step && i + 1 < keys.size()) continue;
      if (step > 0 && !values::wait_turn(misses, some.size(), pace.stop)) return;
      erase(context, some);
      swept += some.size();
      some.clear();
    }
    pace.on_progress("sweeping", swept, 0);
  });
  return {swept, fmt::format("{} {} keys\n", finished ? "swept" : "stopped after sweeping", swept),
          finished};
}

Exit run_rebuild(const Invocation& invocation) {
  Job job(invocation);
  check_tables(job);
  if (invocation.has("--dry-run")) return list_keys(invocation, job);
  if (!in_maintenance(job.context())) {
    log::warn(
        "maintenance is off, so clients will miss, and the sweep keeps to [sweep] "
        "deletes_per_second");
  }
  const std::stop_token stop = job.pace().stop;
  const Report swept = sweep(job);
  const Report warmed = stop.stop_requested() ? Report() : job.warm({.restart = true});
  const Report audited = stop.stop_requested() ? Report{.is_clean = false} : job.audit({});
  return job.finish(
      {Json::Object{{"swept", swept.json}, {"warmed", warmed.json}, {"audit", audited.json}},
       swept.text + warmed.text + audited.text,
       swept.is_clean && warmed.is_clean && audited.is_clean});
}

const Registration rebuild_command(
    {.name = "rebuild",
     .summary = "Delete the rules' keys, write them again and audit the result",
     .example = "lockstep maintenance on --for 30m && lockstep rebuild && lockstep maintenance off",
     .flags = {table_flag(), rate_flag(), {"--dry-run", "Print the keys, and delete nothing"}},
     .reports = true,
     .run = run_rebuild});

}  // namespace
}  // namespace lockstep::cli
