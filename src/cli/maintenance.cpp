#include "cache/maintenance.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "cache/commands.h"
#include "cli/command.h"
#include "config/config.h"
#include "values/context.h"

// A client reads the record in its own database, so each database that a rule names gets one.
namespace lockstep::cli {
namespace {

using cache::Maintenance;

constexpr Duration longest_maintenance = 24h * 30;

Exit report(const Invocation& invocation, const values::Context& context) {
  std::optional<Maintenance> record;
  for (const unsigned database : context.databases()) {
    if (!record)
      record = cache::read_maintenance(context.redis(database), context.setup().sync.prefix);
  }
  if (!record) {
    invocation.report(Json::Object{{"on", false}}, "maintenance is off\n");
    return Exit::fine;
  }
  const bool refuses = record->mode == Maintenance::Mode::refuse;
  const std::string end = format_time(WallClock::time_point(cache::Millis(record->ends_at)));
  invocation.report(
      Json::Object{{"on", true},
                   {"mode", refuses ? "refuse" : "bypass"},
                   {"ends_at", end},
                   {"notice", record->notice}},
      fmt::format("maintenance is on until {}, and clients {}: {}\n", end,
                  refuses ? "refuse reads" : "bypass the cache", printable(record->notice)));
  return Exit::fine;
}

Exit turn_on(const Invocation& invocation) {
  const Duration length = *invocation.duration("--for");
  const std::string notice = invocation.text("--notice").value_or("planned maintenance");
  if (length < 1s || length > longest_maintenance || notice.size() > cache::max_notice_bytes) {
    log::error("--for takes 1s to 30d, and --notice at most {} bytes", cache::max_notice_bytes);
    return Exit::usage;
  }
  const values::Context context(invocation.load_config().values_setup());
  const Maintenance maintenance{
      invocation.has("--refuse") ? Maintenance::Mode::refuse : Maintenance::Mode::bypass,
      cache::unix_millis() + length / 1ms, notice};
  for (const unsigned database : context.databases()) {
    cache::begin_maintenance(context.redis(database), context.setup().sync.prefix, maintenance);
  }
  return report(invocation, context);
}

Exit turn_off(const Invocation& invocation) {
  const values::Context context(invocation.load_config().values_setup());
  for (const unsigned database : context.databases()) {
    cache::end_maintenance(context.redis(database), context.setup().sync.prefix);
  }
  return report(invocation, context);
}

Exit show_maintenance(const Invocation& invocation) {
  return report(invocation, values::Context(invocation.load_config().values_setup()));
}

const Registration maintenance_command({.name = "maintenance",
                                        .summary = "Take the cache out of service for a while",
                                        .example = "lockstep maintenance on --for 30m"});
const Registration on_command(
    {.name = "maintenance on",
     .summary = "Have lockstep's clients bypass the cache",
     .example = "lockstep maintenance on --for 30m --notice 'back at 03:00 UTC' --refuse",
     .flags = {{"--for", "How long until it ends by itself", Takes::duration, true},
               {"--notice", "What clients are told", Takes::text},
               {"--refuse", "Fail reads with the notice, to spare the database"}},
     .reports = true,
     .run = turn_on});
const Registration off_command({.name = "maintenance off",
                                .summary = "Put the cache back in service",
                                .example = "lockstep maintenance off",
                                .reports = true,
                                .run = turn_off});
const Registration maintenance_status_command({.name = "maintenance status",
                                               .summary = "Show whether maintenance is on",
                                               .example = "lockstep maintenance status --json",
                                               .reports = true,
                                               .run = show_maintenance});

}  // namespace
}  // namespace lockstep::cli
