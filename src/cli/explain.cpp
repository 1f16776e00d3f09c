#include "audit/explain.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "cli/address.h"
#include "cli/command.h"
#include "config/config.h"
#include "monitor/http/client.h"
#include "monitor/last_delete.h"
#include "rules/filter.h"
#include "sources/mysql/joins/plans.h"

namespace lockstep::cli {
namespace {

using audit::Explanation;
using audit::Verdict;

/// Reads the \xNN that reports print, since an argument cannot hold every byte.
std::string unescaped(std::string_view text) {
  std::string key;
  while (!text.empty()) {
    const bool escape = text.starts_with("\\x") && text.size() >= 4;
    const auto byte = escape ? rules::from_hex(text.substr(2, 2)) : std::nullopt;
    key += byte ? *byte : text.substr(0, 1);
    text.remove_prefix(byte ? 4 : 1);
  }
  return key;
}

struct State {
  std::string_view name;
  std::string reason;
  bool is_problem = false;
};

State state_of(const Explanation& found, bool is_off_limits) {
  if (is_off_limits) return {"protected", "lockstep never deletes or writes it"};
  if (!found.exists) return {"missing", "it is not in the cache"};
  if (!found.verdict) return {"unknown", "this rule has no select to compare it with"};
  switch (*found.verdict) {
    case Verdict::consistent:
      return {"fresh", "it agrees with the database"};
    case Verdict::stale:
      return {"stale", found.detail, true};
    case Verdict::overdue:
      return {"overdue", "`lockstep sync` is behind or not running: " + found.detail, true};
    case Verdict::unreadable:
      return {"unreadable", found.detail, true};
    default:
      return {"undecided", "it is being filled, or a delete is on its way"};
  }
}

struct LastDelete {
  Json json;
  monitor::LastDeleteText text;
};

// The rest of the report needs no daemon, so its absence is no error.
LastDelete ask_last_delete(const config::Config& config, const std::optional<Address>& address,
                           std::string_view key, uint16_t database) {
  const auto unknown = [](std::string_view why) {
    return LastDelete{nullptr, {fmt::format("unknown: {}", why)}};
  };
  if (!address && config.publish) return unknown("workers delete; ask one with --address");
  if (!address && !config.http.listen) return unknown("a daemon with [http] listen would tell");
  const Address& at = address ? *address : *config.http.listen;
  try {
    const monitor::Fetched answer = monitor::fetch(at, monitor::last_delete_path(key, database));
    if (answer.status != 200) {
      return unknown(fmt::format("{} answers with HTTP status {}", at.text(), answer.status));
    }
    const Json json = Json::parse(answer.body);
    return {json, monitor::last_delete_text(json)};
  } catch (const Error& error) {
    return unknown(error.what());
  }
}

Json describe(const rules::RuleSet& rules, const Explanation& found, const State& state,
              const std::vector<std::string>& plan, const LastDelete& deleted, std::string& text) {
  const rules::Pattern& pattern = *found.pattern;
  const rules::RuleSpec& spec = rules.spec(pattern.rule);
  Json::Object row;
  std::vector<std::string> columns;
  for (const auto& [name, value] : found.row) {
    row.emplace_back(name, value ? Json(printable(*value)) : Json());
    columns.push_back(value ? name + " = " + *value : name + " IS NULL");
  }
  const auto line = [&](std::string_view label, std::string_view value) {
    text += fmt::format("{:<10}{}\n", label, printable(value));
  };
  if (!text.empty()) text += '\n';
  line("rule", fmt::format("{} ({})", spec.table, spec.origin));
  line("template", fmt::format("{} in database {}", pattern.text, pattern.database));
  line("row", columns.empty() ? "the key does not tell" : join(columns, ", "));
  for (const std::string& sentence : plan) line("follows", sentence);
  if (found.exists) line("ttl", found.ttl ? format_duration(*found.ttl) : "none");
  line("deleted", deleted.text.when);
  if (!deleted.text.why.empty()) line("for", deleted.text.why);
  line("state", fmt::format("{}: {}", state.name, state.reason));
  return Json::Object{
      {"table", spec.table},
      {"origin", spec.origin},
      {"template", pattern.text},
      {"database", pattern.database},
      {"row", std::move(row)},
      {"exists", found.exists},
      {"ttl_seconds", found.ttl ? Json(std::chrono::duration<double>(*found.ttl).count()) : Json()},
      {"state", state.name},
      {"detail", state.reason},
      {"follows", Json::Array(plan.begin(), plan.end())},
      {"deleted", deleted.json}};
}

Exit run_explain(const Invocation& invocation) {
  std::optional<Address> address;
  if (!read_address(invocation, address)) return Exit::usage;
  const config::Config config = invocation.load_config();
  config.require_rules();
  const values::Context context(config.values_setup());
  context.learn_tables({});
  std::string key = *invocation.text("KEY");
  const auto matches = [&](const rules::Pattern& pattern) {
    return pattern.matches(unescaped(key));
  };
  if (std::ranges::any_of(context.rules().patterns(), matches)) key = unescaped(key);

  const auto source = stream::make_binlog_source({.primary = config.mysql.primary}, config.rules);
  mysql::Connection connection(config.mysql.primary);
  const joins::Plans plans =
      joins::read_plans(context.rules(), connection, config.mysql.primary.database);
  Json::Array json;
  std::string text;
  bool problems = false;
  for (const Explanation& found : audit::explain(context, *source, key)) {
    const State state = state_of(found, context.is_off_limits(key));
    const rules::Pattern& pattern = *found.pattern;
    json.push_back(describe(context.rules(), found, state, joins::describe(plans, pattern.rule),
                            ask_last_delete(config, address, key, pattern.database), text));
    problems = problems || state.is_problem;
  }
  if (json.empty()) {
    std::vector<std::string> templates;
    for (const rules::Pattern& pattern : context.rules().patterns())
      templates.push_back(pattern.text);
    text = printable(fmt::format(R"(no rule's template matches "{}"{})", key,
                                 did_you_mean(key, templates))) +
           "\n";
    problems = true;
  }
  invocation.report(Json::Object{{"key", printable(key)}, {"rules", std::move(json)}}, text);
  return problems ? Exit::problems : Exit::fine;
}

const Registration explain_command(
    {.name = "explain",
     .summary = "Say which rule a key belongs to, when it was deleted, and whether it is fresh",
     .example = "lockstep explain product:42",
     .flags = {{"KEY", "The key; \\xNN stands for a byte", Takes::text, true},
               {"--address", "Ask the daemon or worker at this HOST:PORT", Takes::text}},
     .reports = true,
     .run = run_explain});

}  // namespace
}  // namespace lockstep::cli
