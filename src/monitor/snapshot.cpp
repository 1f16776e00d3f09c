#include "monitor/snapshot.h"

#include "base/errors.h"

namespace lockstep::monitor {
namespace {

std::string shorten(std::string_view text) {
  constexpr size_t longest = 300;
  return text.size() <= longest ? std::string(text) : std::string(text.substr(0, longest)) + "...";
}

std::string describe(const queue::Deletes& deletes) {
  if (deletes.keys.empty()) return "delete nothing";
  const queue::Key& first = deletes.keys.front();
  std::string text = "delete " + shorten(first.name);
  if (first.field) text += ", field " + shorten(*first.field);
  if (deletes.keys.size() > 1) text += fmt::format(" and {} more", deletes.keys.size() - 1);
  return text;
}

std::string describe(const DeferredWrite& write) { return "write " + shorten(write.statement); }

std::string describe_body(std::string_view body) {
  try {
    return std::visit([](const auto& message) { return describe(message); }, queue::decode(body));
  } catch (const Error&) {
    return "a malformed message";
  }
}

std::vector<std::string> problems_of(const SyncSnapshot& daemon) {
  const daemon::Status& status = daemon.status;
  // A standby counts as ready, or a rolling update would wait for ever for the new daemon.
  if (status.state == daemon::Status::State::standby || status.keeps_up(daemon.max_lag)) return {};

  std::vector<std::string> problems;
  for (const daemon::ShardStatus& shard : status.shards) {
    if (shard.up) continue;
    problems.push_back(fmt::format("shard {} is down: {}", shard.name, shard.problem));
  }
  if (status.lag > daemon.max_lag) {
    problems.push_back(fmt::format("the lag is {}, over sync.max_lag ({})",
                                   format_duration(status.lag), format_duration(daemon.max_lag)));
  }
  if (problems.empty()) problems.emplace_back("still connecting to the database and Redis");
  return problems;
}

}  // namespace

std::vector<std::string> Snapshot::problems() const {
  // The daemon can do without its queue: the binlog keeps what is not deleted yet.
  if (sync) return problems_of(*sync);
  if (queue.up) return {};
  return {"the queue is down: " + queue.problem};
}

DeadLetter summarise(const queue::Entry& entry) {
  return {.id = shorten(entry.id),
          .queued_at = entry.queued_at,
          .attempts = entry.attempts,
          .what = describe_body(entry.body),
          .cause = shorten(entry.cause)};
}

}  // namespace lockstep::monitor
