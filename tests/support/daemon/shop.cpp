#include "support/daemon/shop.h"

#include "base/errors.h"
#include "base/random.h"
#include "base/text.h"

namespace lockstep::test {
namespace {

redis::Options patient(const std::string& url) {
  redis::Options options = redis::parse_options(url);
  options.timeout = 30s;
  return options;
}

size_t saves_in(const lab::RedisServer& server) {
  const std::string stats = server.cli({"INFO", "commandstats"});
  constexpr std::string_view mark = "cmdstat_lrange:calls=";  // Once for each save.
  const size_t at = stats.find(mark);
  return at == std::string::npos ? 0 : std::stoul(stats.substr(at + mark.size()));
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
      "INSERT INTO u VALUES {1}; CREATE TABLE marker (v INT); INSERT INTO marker VALUES (0)",
      schema_, rows));
}

std::string Shop::config() const {
  std::string text = fmt::format(
      "[mysql]\nurl = \"{}\"\n{}\n[redis]\nurl = \"{}\"\n{}\n[sync]\n{}\n"
      "[[rule]]\ntable = \"shop.marker\"\nkeys = [\"marker\"]\n"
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
  cache("marker");
  sql("UPDATE marker SET v = v + 1");
  if (!loses("marker")) throw unavailable("the daemon did not delete the marker");
}

std::string checkpoint_in(const lab::RedisServer& server) {
  const std::string keys = server.cli({"KEYS", "lockstep:checkpoint*"});
  return keys.empty() ? "" : server.cli({"GET", std::string(split(keys, '\n').front())});
}

void await_checkpoint(const lab::RedisServer& server) {
  const size_t before = saves_in(server);
  if (!eventually([&] { return saves_in(server) >= before + 3; })) {
    throw unavailable("the daemon saves no checkpoint");
  }
}

}  // namespace lockstep::test
