#include "support/daemon/shop.h"

#include "base/errors.h"
#include "base/random.h"
#include "base/text.h"
#include "lane/checkpoint.h"
#include "redis/topology.h"

namespace lockstep::test {
namespace {

redis::Options patient(const std::string& url) {
  redis::Options options = redis::parse_options(url);
  options.timeout = 30s;
  return options;
}

/// Sorts in the order of the binlog: a file's name, whose number has leading zeros, and an offset.
using Place = std::pair<std::string, uint64_t>;

/// A checkpoint that has passed this place was made after the call.
Place new_place_in(const lab::DatabaseServer& database) {
  const std::string files = database.sql("INSERT INTO fixture.beat VALUES (0); SHOW BINARY LOGS");
  const auto newest = split(split(files, '\n').back(), '\t');
  return {std::string(newest.at(0)), parse_number<uint64_t>(newest.at(1)).value()};
}

bool has_passed(const lane::Checkpoint& checkpoint, const Place& place) {
  // binlog/1 <server> <GTIDs> <created_at> <offset> <file>
  const auto words = split(checkpoint.position, ' ');
  return words.size() == 6 && Place(words[5], parse_number<uint64_t>(words[4]).value()) >= place &&
         (checkpoint.sweeps.idle() || checkpoint.sweeps.paused);
}

redis::Connection connect_to(const lab::RedisServer& server) {
  return {patient(server.url()), server.address()};
}

/// "" while there is none.
std::string checkpoint_key(redis::Connection& shard) {
  const redis::Reply keys = shard.call({"KEYS", "lockstep:checkpoint*"});
  return keys.elements.empty() ? "" : keys.elements.front().text;
}

std::string stored_checkpoint(redis::Connection& shard) {
  const std::string key = checkpoint_key(shard);
  return key.empty() ? "" : shard.call({"GET", key}).text;
}

void await_place(redis::Connection shard, const Place& place) {
  std::string stored;
  const auto passed = [&] {
    stored = stored_checkpoint(shard);
    try {
      return has_passed(lane::decode_checkpoint(stored), place);
    } catch (const Error&) {
      return false;  // There is none yet, or a test has spoilt it.
    }
  };
  if (!eventually(passed)) {
    throw unavailable("the checkpoint of {} did not pass offset {} of {}: {}",
                      shard.address().text(), place.second, place.first, stored);
  }
}

}  // namespace

Shop::Shop(std::string url, lab::DatabaseServer& database)
    : mysql_url(database.url()),
      redis_url(std::move(url)),
      database_(database),
      schema_("shop_" + random_token(4)),
      client_(patient(redis_url)) {
  std::string rows = "(1, 10, 0)";
  for (int id = 2; id <= 100; ++id) rows += fmt::format(", ({}, 10, 0)", id);
  database_.sql(fmt::format(
      "CREATE DATABASE {0}; USE {0}; CREATE TABLE u (id INT PRIMARY KEY, org INT, v INT);"
      "INSERT INTO u VALUES {1}; CREATE TABLE marker (v INT); INSERT INTO marker VALUES (0);"
      "CREATE DATABASE IF NOT EXISTS fixture; CREATE TABLE IF NOT EXISTS fixture.beat (v INT)",
      schema_, rows));
}

std::string Shop::config() const {
  std::string text = fmt::format(
      "[mysql]\nurl = \"{}\"\n{}\n[redis]\nurl = \"{}\"\n{}\n[sync]\n{}\n"
      "[[rule]]\ntable = \"shop.marker\"\nkeys = [\"marker\", \"marker:${{v}}\"]\n"
      "[[rule]]\ntable = \"shop.u\"\nkeys = [\"u:${{id}}\", \"org:${{org}}\"]\n{}\n{}\n",
      mysql_url, mysql_settings, redis_url, redis_settings, sync_settings, rule_settings, more);
  for (size_t at = 0; (at = text.find("\"shop.", at)) != std::string::npos;) {
    text.replace(++at, 4, schema_);
  }
  return text;
}

std::unique_ptr<Program> Shop::sync(const std::vector<std::string>& flags) const {
  std::vector<std::string> arguments{"sync"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  auto daemon = std::make_unique<Program>(arguments, config());
  daemon->wait_for_log("ready:");
  return daemon;
}

void Shop::sql(const std::string& statements) const {
  database_.sql("USE " + schema_ + ";" + statements);
}

void Shop::update(int id) const { sql(fmt::format("UPDATE u SET v = v + 1 WHERE id = {}", id)); }

redis::Reply Shop::run(const redis::Command& command) { return client_.run(command).checked(); }

void Shop::cache(const std::string& key) { run({"SET", key, {"old"}}); }

bool Shop::has(const std::string& key) { return run({"EXISTS", key}).integer == 1; }

bool Shop::loses(const std::string& key) {
  return eventually([&] { return !has(key); });
}

void Shop::drain() {
  // A new key each time, or a repeat of the last call's delete could end this one.
  const std::string key = fmt::format("marker:{}", ++drains_);
  cache(key);
  sql(fmt::format("UPDATE marker SET v = {}", drains_));
  if (!loses(key)) throw unavailable("the daemon did not delete the marker");
}

void Shop::await_checkpoint() {
  const Place present = new_place_in(database_);
  redis::Topology& topology = client_.topology();
  const auto layout = topology.refresh({});
  for (const redis::Shard& shard : layout->shards) {
    await_place(topology.connect(shard.master, {}), present);
  }
}

std::string checkpoint_in(const lab::RedisServer& server) {
  redis::Connection shard = connect_to(server);
  return stored_checkpoint(shard);
}

void await_checkpoint(const lab::RedisServer& server, const lab::DatabaseServer& database) {
  await_place(connect_to(server), new_place_in(database));
}

void await_save(const lab::RedisServer& server) {
  redis::Connection shard = connect_to(server);
  // The first may have been on its way already. EXEC gives nil once a watched key was written.
  int saves = 0;
  const auto saved_twice = [&] {
    const std::string key = checkpoint_key(shard);
    if (key.empty()) return false;
    shard.call({"MULTI"});
    if (shard.call({"EXEC"}).is_nil()) ++saves;
    shard.call({"WATCH", key});
    return saves == 2;
  };
  if (!eventually(saved_twice)) throw unavailable("the daemon saves no checkpoint");
}

}  // namespace lockstep::test
