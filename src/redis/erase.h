#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "redis/client.h"

// Deleting keys, and fields of hashes. A `Key` here has a `name`, an optional `field` and a
// `database`.
namespace lockstep::redis {

/// Whether what a delete named is gone. A key that is no hash holds no such field, which is all
/// that HDEL was to bring about.
inline bool is_erased(const Reply& reply) {
  return !reply.failed() || reply.failure == Failure::wrong_type;
}

/// One command for each key, so that a key that is denied takes no other with it.
template <typename Key>
std::vector<Command> erase_commands(std::span<const Key> keys) {
  std::vector<Command> commands;
  commands.reserve(keys.size());
  for (const Key& key : keys) {
    commands.emplace_back(key.field ? "HDEL" : "UNLINK", key.name).in_database(key.database);
    if (key.field) commands.back().add(*key.field);
  }
  return commands;
}

/// For each key, why it was not deleted, if it was not.
template <typename Key>
std::vector<std::optional<Error>> erase(Client& client, std::span<const Key> keys,
                                        std::optional<TimePoint> deadline = std::nullopt) {
  const std::vector<Command> commands = erase_commands(keys);
  std::vector<std::optional<Error>> failures;
  failures.reserve(keys.size());
  for (const Reply& reply :
       deadline ? client.run_all(commands, *deadline) : client.run_all(commands)) {
    failures.push_back(is_erased(reply) ? std::nullopt : std::optional(reply.error()));
  }
  return failures;
}

}  // namespace lockstep::redis
