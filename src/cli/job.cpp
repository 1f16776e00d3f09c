#include "cli/job.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "redis/topology.h"
#include "rules/rule.h"

namespace lockstep::cli {
namespace {

constexpr uint64_t default_rate = 10'000;

/// Appends a line for each listed key, and returns the same as JSON.
Json list(std::string_view kind, const audit::Listing& listing, std::string& text) {
  Json::Array keys;
  for (const auto& [key, detail] : listing.first) {
    text += fmt::format("{} {}{}{}\n", kind, printable(key), detail.empty() ? "" : ": ",
                        printable(detail));
    Json::Object entry{{"key", printable(key)}};
    if (!detail.empty()) entry.emplace_back("detail", detail);
    keys.emplace_back(std::move(entry));
  }
  if (listing.count > keys.size()) {
    text += fmt::format("{}: {} more\n", kind, listing.count - keys.size());
  }
  return Json::Object{{"count", listing.count}, {"keys", std::move(keys)}};
}

Report describe(const audit::AuditReport& found) {
  std::string text;
  Json::Object json{{"keys", found.keys},
                    {"consistent", found.consistent},
                    {"undecided", found.undecided},
                    {"not_compared", found.not_compared},
                    {"stale", list("stale", found.stale, text)},
                    {"overdue", list("overdue", found.overdue, text)},
                    {"unreadable", list("unreadable", found.unreadable, text)},
                    {"without_ttl", list("no TTL", found.without_ttl, text)},
                    {"repaired", found.repaired},
                    {"finished", found.finished}};
  text += fmt::format("{} {} keys: {} consistent, {} stale",
                      found.finished ? "audited" : "stopped after", found.keys, found.consistent,
                      found.stale.count);
  for (const auto& [count, words] : std::initializer_list<std::pair<uint64_t, std::string_view>>{
           {found.overdue.count, "overdue (is `lockstep sync` running?)"},
           {found.undecided, "undecided (gone, or a delete is on its way)"},
           {found.unreadable.count, "unreadable"},
           {found.not_compared, "not compared (no select)"},
           {found.without_ttl.count, "without a TTL"},
           {found.repaired, "deleted"}}) {
    if (count > 0) text += fmt::format(", {} {}", count, words);
  }
  return {std::move(json), text + "\n", found.is_clean()};
}

Report describe(const values::ValueRule& value, const values::Warmed& warmed) {
  const values::Filled& keys = warmed.keys;
  const std::string key = printable(value.pattern().text);
  std::string text =
      fmt::format("{}: {} rows{}, {} keys written", key, warmed.rows,
                  warmed.resumed ? " after those of an earlier run" : "", keys.written);
  for (const auto& [count, words] : std::initializer_list<std::pair<uint64_t, std::string_view>>{
           {keys.present, "already there"},
           {keys.empty, "with no value"},
           {keys.raced, "changed meanwhile"},
           {keys.failed, "failed"}}) {
    if (count > 0) text += fmt::format(", {} {}", count, words);
  }
  if (keys.failed > 0) text += ", such as " + printable(keys.problem);
  if (!warmed.finished) text += "; stopped, and `lockstep warm` goes on from here";
  return {Json::Object{{"table", value.rule().spec.table},
                       {"key", key},
                       {"rows", warmed.rows},
                       {"written", keys.written},
                       {"present", keys.present},
                       {"empty", keys.empty},
                       {"changed", keys.raced},
                       {"failed", keys.failed},
                       {"problem", keys.failed > 0 ? Json(keys.problem) : Json()},
                       {"resumed", warmed.resumed},
                       {"finished", warmed.finished}},
          text + "\n", warmed.finished && keys.failed == 0};
}

}  // namespace

Flag table_flag() {
  return {"--table", "Only the rules of this table; may be repeated", Takes::texts};
}

Flag rate_flag() {
  return {"--rate", fmt::format("Keys a second, {} by default; 0 for no limit", default_rate),
          Takes::number};
}

std::vector<rules::RuleIndex> chosen_rules(const Invocation& invocation,
                                           const rules::RuleSet& rules) {
  if (!invocation.has("--table")) return rules.all_rules();
  std::vector<std::string> tables;
  for (const rules::RuleIndex rule : rules.all_rules()) tables.push_back(rules.spec(rule).table);
  std::set<rules::RuleIndex> chosen;
  for (const std::string& table : invocation.texts("--table")) {
    const size_t dot = table.find('.');
    std::vector<rules::RuleIndex> found;
    if (dot != std::string::npos)
      found = rules.rules_for(table.substr(0, dot), table.substr(dot + 1));
    for (const rules::RuleIndex rule : rules.all_rules()) {
      if (tables[rule] == table) found.push_back(rule);
    }
    if (found.empty()) {
      throw invalid(R"(no rule follows "{}"{}: give a rule's `table`, such as "{}")", table,
                    did_you_mean(table, tables), tables.front());
    }
    chosen.insert(found.begin(), found.end());
  }
  return {chosen.begin(), chosen.end()};
}

void report_key(const Invocation& invocation, const rules::Key& key) {
  const std::string name = printable(key.name);
  const std::string field = printable(key.field.value_or(""));
  invocation.report(
      Json::Object{
          {"key", name}, {"field", key.field ? Json(field) : Json()}, {"database", key.database}},
      name + (key.field ? "\t" + field : "") + "\n");
}

void ProgressBar::show(std::string_view step, uint64_t done, uint64_t total) {
  static const bool on_terminal = isatty(STDERR_FILENO) != 0;
  if (Clock::now() - shown_at_ < (on_terminal ? Duration(100ms) : 10s)) return;
  shown_at_ = Clock::now();
  const std::string count =
      total > done ? fmt::format("{} of about {}", done, total) : std::to_string(done);
  if (!on_terminal) return log::info("{}: {}", step, count);
  constexpr uint64_t width = 20;
  const std::string bar =
      total == 0 ? ""
                 : fmt::format("[{:<{}}] ", std::string(std::min(done, total) * width / total, '#'),
                               width);
  fmt::print(stderr, "\r{:.28} {}{}\033[K", printable(step), bar, count);
  drawn_ = true;
}

void ProgressBar::clear() {
  if (std::exchange(drawn_, false)) std::fputs("\r\033[K", stderr);
}

Job::Job(const Invocation& invocation)
    : invocation_(invocation),
      config_([&] {
        config::Config config = invocation.load_config();
        config.require_rules();
        return config;
      }()),
      context_(config_.values_setup()),
      rules_(chosen_rules(invocation, context_.rules())),
      pacer_(static_cast<double>(invocation.number("--rate").value_or(default_rate))) {
  context_.learn_tables(signals_.stop());
  context_.redis().topology().refresh(signals_.stop());
  values::Loader loader(config_.mysql.primary, signals_.stop());
  for (const values::ValueRule& value : context_.values()) {
    if (std::ranges::count(rules_, value.spec().rule) == 0) continue;
    loader.check(value);
    values_.push_back(&value);
  }
}

values::Pace Job::pace() {
  return {pacer_, signals_.stop(), [this](std::string_view step, uint64_t done, uint64_t total) {
            progress_.show(step, done, total);
          }};
}

Report Job::warm(const values::WarmOptions& options) {
  Json::Array json;
  Report all;
  for (const values::ValueRule* value : values_) {
    Report one = describe(*value, values::warm(context_, *value, options, pace()));
    json.push_back(std::move(one.json));
    all.text += one.text;
    all.is_clean = all.is_clean && one.is_clean;
  }
  all.json = std::move(json);
  return all;
}

Report Job::audit(audit::AuditOptions options) {
  options.rules = rules_;
  const auto source = stream::make_binlog_source({.primary = config_.mysql.primary}, config_.rules);
  return describe(audit::audit(context_, *source, options, pace()));
}

Exit Job::finish(const Report& report) {
  progress_.clear();
  invocation_.report(report.json, report.text);
  return report.is_clean ? Exit::fine : Exit::problems;
}

}  // namespace lockstep::cli
