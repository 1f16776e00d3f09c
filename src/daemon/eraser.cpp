#include "daemon/eraser.h"

#include "base/errors.h"
#include "base/log.h"
#include "queue/message.h"
#include "queue/store.h"

namespace lockstep::daemon {
namespace {

constexpr size_t most_tickets = 1000;

// The key's new shard may be dead, and must not hold up this one.
constexpr Duration redirect_patience = 250ms;

}  // namespace

void Eraser::erase(std::span<const rules::Key> keys) {
  if (keys.empty()) return;
  ShardLink::Erased erased;
  try {
    erased = link_.erase(keys);
  } catch (const Error& error) {
    enqueue(keys, error.what());
    throw;
  }
  if (!erased.refused.empty()) redirect(erased.refused);
  free_at_ = context_.deletes.spend(keys.size(), Clock::now());
  context_.count([&](Totals& totals) {
    totals.deletes += keys.size();
    totals.removed += erased.removed;
    for (const rules::Key& key : keys) ++totals.deletes_by_rule[key.rule];
  });
}

// One command a key, so that a denied key takes no other with it.
void Eraser::redirect(std::span<const rules::Key> keys) {
  std::vector<redis::Command> commands;
  commands.reserve(keys.size());
  for (const rules::Key& key : keys) {
    commands.emplace_back(key.field ? "HDEL" : "UNLINK", key.name).in_database(key.database);
    if (key.field) commands.back().add(*key.field);
  }
  const auto replies = context_.client.run_all(commands, Clock::now() + redirect_patience);

  std::vector<rules::Key> failed;
  std::string_view cause;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!replies[i].failed() || replies[i].failure == redis::Failure::wrong_type) continue;
    failed.push_back(keys[i]);
    cause = replies[i].text;
  }
  if (!failed.empty()) enqueue(failed, cause);
}

void Eraser::enqueue(std::span<const rules::Key> keys, std::string_view cause) {
  if (replay_at_) return;
  std::vector<queue::Key> copies;
  copies.reserve(keys.size());
  for (const rules::Key& key : keys) {
    copies.push_back({std::string(key.name), std::optional<std::string>(key.field), key.database});
  }
  if (tickets_.empty()) {
    log::warn("deleting \"{}\" and {} more failed, so they go to the retry queue: {}",
              keys.front().name, keys.size() - 1, cause);
  }
  try {
    if (tickets_.size() >= most_tickets) throw unavailable("{} messages wait", tickets_.size());
    for (queue::Deletes& deletes : queue::pack(std::move(copies))) {
      tickets_.push_back(context_.parts.queue.push(std::move(deletes)));
    }
    context_.count([&](Totals& totals) { totals.queued += keys.size(); });
  } catch (const Error& error) {
    replay_at_ = Clock::now() + replay_backoff_.next();
    log::warn("failed deletes are not being queued ({}); the checkpoint is held to replay them",
              error.what());
  }
}

bool Eraser::settle(TimePoint now) {
  try {
    while (!tickets_.empty() && now >= next_poll_at_) {
      const queue::Outcome outcome = context_.parts.queue.outcome(tickets_.front());
      if (outcome != queue::Outcome::done && outcome != queue::Outcome::dropped) break;
      tickets_.pop_front();
    }
  } catch (const Error& error) {
    // Asking a queue that is down takes seconds, in which this lane deletes nothing.
    next_poll_at_ = now + 1min;
    log::warn("the checkpoint is held until the retry queue answers: {}", error.what());
  }
  return tickets_.empty() && !replay_at_;
}

bool Eraser::wants_replay(TimePoint now) {
  if (!replay_at_ || now < *replay_at_) return false;
  replay_at_.reset();
  return true;
}

}  // namespace lockstep::daemon
