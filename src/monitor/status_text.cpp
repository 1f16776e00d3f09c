#include "monitor/status_text.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "base/time.h"
#include "lane/checkpoint.h"

namespace lockstep::monitor {
namespace {

/// Whatever answered on that port, it cannot write to the terminal.
std::string line(std::string_view label, std::string_view text) {
  return fmt::format("{:9}{}\n", label, printable(text));
}

double number(const Json& object, std::string_view name) {
  const Json& value = object.at(name);
  const auto* real = value.get_if<double>();
  return real != nullptr ? *real : static_cast<double>(value.integer());
}

std::string duration(const Json& object, std::string_view name) {
  const std::chrono::duration<double> seconds(std::clamp(number(object, name), 0.0, 1e9));
  return format_duration(std::chrono::round<Duration>(seconds));
}

std::string latency(const Json& sync, std::string_view name) {
  return sync.at(name) == Json() ? "too long to tell" : duration(sync, name);
}

std::string shard_text(const Json& shard) {
  std::string text = shard.at("name").string();
  text += shard.at("up").boolean() ? " up" : " DOWN (" + shard.at("problem").string() + ")";
  text += ", lag " + duration(shard, "lag_seconds");
  if (shard.at("replaying").boolean()) text += ", replaying";
  if (shard.at("sweep").string() != "none") text += ", sweep " + shard.at("sweep").string();
  if (const Json* progress = shard.find("sweep_progress");
      progress != nullptr && *progress != Json()) {
    text += " (" + lane::describe_progress(*progress) + ")";
  }
  if (!shard.at("position").string().empty()) text += ", at " + shard.at("position").string();
  return line("shard", text);
}

std::string rule_text(const Json& rule) {
  std::vector<std::string> keys;
  for (const Json& key : rule.at("keys").array()) keys.push_back(key.string());
  return line("rule", fmt::format("{} -> {}: {} deletes", rule.at("table").string(),
                                  join(keys, ", "), rule.at("deletes").integer()));
}

std::string sync_text(const Json& sync) {
  std::string text = line("state", sync.at("state").string());
  text += line("lag", duration(sync, "lag_seconds"));
  if (sync.at("latency_p50_seconds") != Json()) {
    text += line("latency",
                 fmt::format("half within {}, 99% within {}", latency(sync, "latency_p50_seconds"),
                             latency(sync, "latency_p99_seconds")));
  }
  text += line("totals", fmt::format("{} rows, {} deletes, {} keys removed, {} swept",
                                     sync.at("rows").integer(), sync.at("deletes").integer(),
                                     sync.at("removed").integer(), sync.at("swept").integer()));
  for (const Json& shard : sync.at("shards").array()) text += shard_text(shard);
  for (const Json& rule : sync.at("rules").array()) text += rule_text(rule);
  if (const Json& audit = sync.at("audit"); audit.at("consistent_share") != Json()) {
    text += line("audit", fmt::format("{:.6g}% of {} sampled keys consistent",
                                      100 * number(audit, "consistent_share"),
                                      audit.at("sample_size").integer()));
  }
  return text;
}

std::string queue_text(const Json& queue) {
  if (!queue.at("up").boolean()) return line("queue", "DOWN: " + queue.at("problem").string());
  std::string summary = fmt::format("{} waiting", queue.at("depth").integer());
  if (queue.at("depth").integer() > 0) {
    summary += fmt::format(" (the oldest for {})", duration(queue, "oldest_age_seconds"));
  }
  std::string text = line("queue", fmt::format("{}, {} dead", summary, queue.at("dead").integer()));
  for (const Json& letter : queue.at("dead_letters").array()) {
    text += line("dead", fmt::format("{} {}: {}", letter.at("id").string(),
                                     letter.at("what").string(), letter.at("cause").string()));
  }
  return text;
}

}  // namespace

std::string status_text(const Json& status) {
  std::string text = line(
      "lockstep", fmt::format("{} {}, up {}: {}", status.at("command").string(),
                              status.at("version").string(), duration(status, "uptime_seconds"),
                              status.at("ready").boolean() ? "ready" : "NOT READY"));
  for (const Json& problem : status.at("problems").array())
    text += line("problem", problem.string());
  if (const Json& notice = status.at("maintenance"); notice != Json()) {
    text += line("notice", "the cache is in maintenance: " + notice.string());
  }
  if (status.at("sync") != Json()) text += sync_text(status.at("sync"));
  text += queue_text(status.at("queue"));
  for (const Json& alert : status.at("alerts").array()) {
    text +=
        line("alert", fmt::format("{} for {}: {}", alert.at("alert").string(),
                                  duration(alert, "age_seconds"), alert.at("message").string()));
  }
  return text;
}

}  // namespace lockstep::monitor
