#include "daemon/shard_link.h"

#include "base/errors.h"
#include "base/text.h"
#include "redis/erase.h"

namespace lockstep::daemon {
namespace {

using redis::Failure;
using redis::Reply;

constexpr size_t most_keys_a_command = 128;
constexpr int most_orders = 64;

// One script, so that no resynchronisation can come between the check and the write. A Redis that
// is out of memory lets a script that has deleted a key go on, and this one ends no larger.
constexpr std::string_view guarded_set = R"(
if not redis.call('INFO', 'replication'):find('master_replid:' .. ARGV[1], 1, true) then return end
local reply = redis.pcall('SET', KEYS[1], ARGV[2])
if not reply.err then return 1 end
if not reply.err:find('OOM ', 1, true) then return reply end
redis.call('UNLINK', KEYS[1])
redis.call('SET', KEYS[1], ARGV[2])
return 2)";
constexpr int64_t saved_in_full_memory = 2;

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

lane::ScanPage page_of(Reply reply, size_t stride) {
  reply.check();
  if (reply.elements.size() != 2) throw corrupt("Redis answered a scan with no cursor");
  return {std::move(reply.elements[0].text), texts_of(reply.elements[1], stride)};
}

// From INFO, since an account that may run the daemon need not have DBSIZE.
std::optional<int64_t> size_in(const Reply& keyspace, unsigned database) {
  const auto line = redis::info_field(keyspace.text, fmt::format("db{}", database)).value_or("");
  const std::string_view keys = line.substr(0, line.find(','));
  return parse_number<int64_t>(keys.substr(keys.find('=') + 1));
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
  const std::string_view former = redis::info_field(info.text, "master_replid2").value_or("");
  was_promoted_ = former.find_first_not_of('0') != std::string_view::npos;
}

std::string ShardLink::read_replid() {
  const Reply info = connection_.call({"INFO", "replication"});
  return std::string(redis::info_field(info.text, "master_replid").value_or(""));
}

// Redis forgets in time that it was promoted, but from version 7 it counts what a master has sent
// it.
std::string ShardLink::read_run() {
  const Reply info = connection_.call({"INFO"});
  const auto id = redis::info_field(info.text, "run_id");
  const auto received = redis::info_field(info.text, "total_net_repl_input_bytes");
  return id ? fmt::format("{}:{}", *id, received.value_or("")) : "";
}

bool ShardLink::has_evicted() {
  const Reply info = connection_.call({"INFO", "stats"});
  return redis::info_field(info.text, "evicted_keys").value_or("0") != "0";
}

redis::NodeState ShardLink::locate() {
  if (!is_cluster()) return {.is_master = true, .owned = ~redis::SlotSet()};
  redis::NodeState node = redis::parse_own_node(connection_.call({"CLUSTER", "NODES"}).text);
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
      } else {
        if (!redis::is_erased(reply)) reply.check();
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

lane::ScanPage ShardLink::scan(const lane::ScanRequest& request) {
  const auto& [database, hash, cursor, glob, count, asks_size] = request;
  if (!hash) {
    lane::ScanPage page =
        page_of(run(database, {"SCAN", cursor, "MATCH", glob, "COUNT", count}), 1);
    if (asks_size) page.database_size = size_in(run(database, {"INFO", "keyspace"}), database);
    return page;
  }
  Reply reply = run(database, {"HSCAN", *hash, cursor, "MATCH", glob, "COUNT", count});
  // A hash that has moved is swept by its new lane, which is handed the sweep with the slot.
  if (reply.failure == Failure::wrong_type || is_redirect(reply)) return {"0", {}};
  return page_of(std::move(reply), 2);
}

// Even MOVED proves nothing: a shard that imports a slot says so of the keys that it has got.
std::vector<size_t> ShardLink::find_absent(const rules::KeyBatch& keys) {
  std::vector<size_t> absent;
  for (size_t asked = 0, answered = 0; asked < keys.size();) {
    select(keys[asked].database);
    for (; asked < keys.size() && keys[asked].database == database_; ++asked) {
      connection_.append({"EXISTS", keys[asked].name});
    }
    for (; answered < asked; ++answered) {
      const Reply reply = connection_.read();
      if (!reply.failed() && reply.integer == 0) absent.push_back(answered);
    }
  }
  return absent;
}

// Without NOLOOP: with it, our delete in one database hides another's write in a second.
std::optional<std::string> ShardLink::track(int64_t listener,
                                            std::span<const std::string> prefixes) {
  connection_.begin(6 + 2 * prefixes.size());
  for (const char* word : {"CLIENT", "TRACKING", "on", "BCAST", "REDIRECT"}) connection_.add(word);
  connection_.add(listener);
  for (const std::string& prefix : prefixes) {
    connection_.add("PREFIX");
    connection_.add(prefix);
  }
  Reply reply = connection_.read();
  return reply.failed() ? std::optional(std::move(reply.text)) : std::nullopt;
}

// If that is refused, so was track().
void ShardLink::untrack() { run(database_, {"CLIENT", "TRACKING", "off"}); }

// One round trip, however many shares there are.
template <typename Append>
std::vector<Reply> ShardLink::for_each(Shares shares, const Append& append) {
  select(own_database_);
  for (size_t i = 0; i < shares.size(); ++i) append(shares[i], i);
  std::vector<Reply> replies(shares.size());
  for (Reply& reply : replies) reply = connection_.read();
  return replies;
}

std::vector<std::optional<std::string>> ShardLink::read_checkpoints(Shares shares) {
  std::vector<std::optional<std::string>> texts;
  for (Reply& reply : for_each(shares, [&](std::string_view share, size_t) {
         connection_.append({"GET", own_key("checkpoint", share)});
       })) {
    texts.emplace_back();
    if (!reply.is_nil() && !is_redirect(reply)) texts.back() = std::move(reply).checked().text;
  }
  return texts;
}

ShardLink::Saved ShardLink::write_checkpoints(Shares shares, std::span<const std::string> texts) {
  Saved saved = Saved::yes;
  for (const Reply& reply : for_each(shares, [&](std::string_view share, size_t i) {
         connection_.append(
             {"EVAL", guarded_set, 1, own_key("checkpoint", share), replid_, texts[i]});
       })) {
    if (reply.is_nil()) throw unavailable("its replication id has changed");
    // Redis 6.2 buries a script's error code in the message.
    if (is_redirect(reply) || (reply.failed() && reply.text.find("OOM ") != std::string::npos)) {
      saved = Saved::no;
      continue;
    }
    reply.check();
    if (reply.integer == saved_in_full_memory) saved = std::max(saved, Saved::in_full_memory);
  }
  return saved;
}

void ShardLink::push_order(std::string_view text, std::string_view share) {
  const std::string key = own_key("orders", share);
  run(own_database_, {"RPUSH", key, text}).check();
  run(own_database_, {"LTRIM", key, -most_orders, -1}).check();
}

std::vector<std::vector<std::string>> ShardLink::read_lists(std::string_view name, Shares shares) {
  std::vector<std::vector<std::string>> lists;
  for (Reply& reply : for_each(shares, [&](std::string_view share, size_t) {
         connection_.append({"LRANGE", own_key(name, share), 0, -1});
       })) {
    if (!is_redirect(reply)) reply.check();
    lists.push_back(texts_of(reply));
  }
  return lists;
}

std::vector<std::vector<std::string>> ShardLink::read_orders(Shares shares) {
  return read_lists("orders", shares);
}

// They keep a list of their own, since a daemon of that release would obey kept orders again.
void ShardLink::adopt_unnumbered_orders(Shares shares) {
  constexpr std::string_view name = "sweep-orders";
  const std::vector<std::vector<std::string>> lists = read_lists(name, shares);
  for (size_t i = 0; i < shares.size(); ++i) {
    if (lists[i].empty()) continue;
    for (lane::SweepOrder& order : lane::decode_orders(lists[i])) {
      order.number = order_number_now();
      const Reply pushed =
          run(own_database_, {"RPUSH", own_key("orders", shares[i]), encode(order)});
      if (pushed.failed()) return;
    }
    run(own_database_, {"LTRIM", own_key(name, shares[i]), lists[i].size(), -1});
  }
}

int64_t order_number_now() {
  const auto now = WallClock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

}  // namespace lockstep::daemon
