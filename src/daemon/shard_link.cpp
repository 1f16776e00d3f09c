#include "daemon/shard_link.h"

#include "base/errors.h"

namespace lockstep::daemon {
namespace {

using redis::Failure;
using redis::Reply;

constexpr size_t most_keys_a_command = 128;
constexpr int most_orders_at_once = 64;

// One script, so that no resynchronisation can come between the check and the write.
constexpr std::string_view guarded_set = R"(
if not redis.call('INFO', 'replication'):find('master_replid:' .. ARGV[1], 1, true) then return end
return redis.pcall('SET', KEYS[1], ARGV[2]))";

bool is_redirect(const Reply& reply) {
  return reply.failure == Failure::moved || reply.failure == Failure::ask ||
         reply.failure == Failure::try_again;
}

std::vector<std::string> texts_of(Reply& array, size_t stride = 1) {
  std::vector<std::string> texts;
  for (size_t i = 0; i < array.elements.size(); i += stride) {
    texts.push_back(std::move(array.elements[i].text));
  }
  return texts;
}

ShardLink::Page page_of(Reply reply, size_t stride) {
  reply.check();
  if (reply.elements.size() != 2) throw corrupt("Redis answered a scan with no cursor");
  return {std::move(reply.elements[0].text), texts_of(reply.elements[1], stride)};
}

}  // namespace

ShardLink::ShardLink(redis::Connection connection, std::string prefix, unsigned database)
    : connection_(std::move(connection)),
      prefix_(std::move(prefix)),
      own_database_(database),
      database_(database) {
  const Reply info = connection_.call({"INFO", "replication"});
  const auto replid = redis::info_field(info.text, "master_replid");
  if (!replid) {
    throw invalid(
        "{} tells no master_replid, so a failover could not be seen: point [redis] url at Redis "
        "itself, not at a proxy",
        connection_.address().text());
  }
  replid_ = *replid;
}

redis::NodeState ShardLink::locate() {
  if (!is_cluster()) return {.is_master = true, .owned = ~redis::SlotSet()};
  redis::NodeState node = redis::parse_own_node(connection_.call({"CLUSTER", "NODES"}).text);
  if (!node.is_master) throw unavailable("it has become a replica");
  // The highest slot, because resharding tools move the lowest first.
  for (size_t slot = redis::slot_count; slot-- > 0;) {
    if (node.owned[slot] && !node.migrating[slot]) {
      tag_ = ":{" + redis::tag_for_slot(static_cast<uint16_t>(slot)) + "}";
      break;
    }
  }
  return node;
}

std::string ShardLink::own_key(std::string_view name, std::string_view share) const {
  return fmt::format("{}{}{}{}{}", prefix_, name, share.empty() ? "" : ":", share, tag_);
}

// Not pipelined: were it to fail, the commands behind it would run in the wrong database.
void ShardLink::select(unsigned database) {
  if (database == database_) return;
  connection_.append({"SELECT", database});
  const Reply reply = connection_.read();
  if (reply.failure == Failure::other) {
    throw invalid("Redis has no database {} ({}): change the rule's `database`", database,
                  reply.text);
  }
  reply.check();
  database_ = database;
}

Reply ShardLink::run(unsigned database, redis::Arguments command) {
  select(database);
  connection_.append(command);
  return connection_.read();
}

// Appends one command for as many of the first keys as can share it, and returns how many.
size_t ShardLink::append_erase(std::span<const rules::Key> keys) {
  const rules::Key& first = keys.front();
  const auto shares_command = [&](const rules::Key& key) {
    if (key.database != first.database || key.field.has_value() != first.field.has_value()) {
      return false;
    }
    return first.field ? key.name == first.name : !is_cluster();
  };
  size_t count = 1;
  while (count < std::min(keys.size(), most_keys_a_command) && shares_command(keys[count])) ++count;

  connection_.begin(count + (first.field ? 2 : 1));
  connection_.add(first.field ? "HDEL" : "UNLINK");
  if (first.field) connection_.add(first.name);
  for (const rules::Key& key : keys.first(count)) connection_.add(key.field.value_or(key.name));
  return count;
}

ShardLink::Erased ShardLink::erase(std::span<const rules::Key> keys) {
  Erased erased;
  while (!keys.empty()) {
    select(keys.front().database);
    commands_.clear();
    while (!keys.empty() && keys.front().database == database_) {
      commands_.push_back(keys.first(append_erase(keys)));
      keys = keys.subspan(commands_.back().size());
    }
    for (const std::span<const rules::Key> command : commands_) {
      const Reply reply = connection_.read();
      if (is_redirect(reply) || reply.failure == Failure::denied ||
          reply.failure == Failure::other) {
        erased.refused.insert(erased.refused.end(), command.begin(), command.end());
      } else if (reply.failure != Failure::wrong_type) {  // What is no hash has no stale field.
        reply.check();
        erased.removed += static_cast<size_t>(reply.integer);
      }
    }
  }
  return erased;
}

// Redis checks the ACL as it queues a command in a transaction. DISCARD is tried first, for an
// account that could open a transaction and not leave it.
std::optional<std::string> ShardLink::refusal_to_erase(const rules::Key& key) {
  if (run(key.database, {"DISCARD"}).failure == Failure::denied) return std::nullopt;
  if (run(key.database, {"MULTI"}).failed()) return std::nullopt;
  append_erase({&key, 1});
  Reply queued = connection_.read();
  connection_.call({"DISCARD"});
  if (queued.failure != Failure::denied) return std::nullopt;
  return std::move(queued.text);
}

ShardLink::Page ShardLink::scan(uint16_t database, std::string_view cursor, std::string_view glob,
                                size_t count) {
  return page_of(run(database, {"SCAN", cursor, "MATCH", glob, "COUNT", count}), 1);
}

ShardLink::Page ShardLink::scan_fields(const rules::Key& hash, std::string_view cursor,
                                       std::string_view glob, size_t count) {
  Reply reply = run(hash.database, {"HSCAN", hash.name, cursor, "MATCH", glob, "COUNT", count});
  // A hash that has moved is swept by its new lane, which is handed the sweep with the slot.
  if (reply.failure == Failure::wrong_type || is_redirect(reply)) return {"0", {}};
  return page_of(std::move(reply), 2);
}

std::optional<std::string> ShardLink::read_checkpoint(std::string_view share) {
  Reply reply = run(own_database_, {"GET", checkpoint_key(share)});
  if (reply.is_nil() || is_redirect(reply)) return std::nullopt;
  return std::move(reply).checked().text;
}

bool ShardLink::write_checkpoint(std::string_view text, std::string_view share) {
  const Reply reply =
      run(own_database_, {"EVAL", guarded_set, 1, checkpoint_key(share), replid_, text});
  if (reply.is_nil()) throw unavailable("its replication id has changed");
  // Redis 6.2 buries a script's error code in the message.
  if (is_redirect(reply) || (reply.failed() && reply.text.find("OOM ") != std::string::npos)) {
    return false;
  }
  reply.check();
  return true;
}

void ShardLink::push_order(std::string_view text, std::string_view share) {
  run(own_database_, {"RPUSH", own_key("sweep-orders", share), text}).check();
}

std::vector<std::string> ShardLink::peek_orders(std::string_view share) {
  Reply reply =
      run(own_database_, {"LRANGE", own_key("sweep-orders", share), 0, most_orders_at_once - 1});
  if (!is_redirect(reply)) reply.check();
  return texts_of(reply);
}

void ShardLink::pop_orders(size_t count, std::string_view share) {
  const Reply reply = run(own_database_, {"LTRIM", own_key("sweep-orders", share), count, -1});
  if (!is_redirect(reply)) reply.check();
}

}  // namespace lockstep::daemon
