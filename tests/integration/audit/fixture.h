#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/json.h"
#include "cache/entry.h"
#include "monitor/http/client.h"
#include "sources/mysql/client/connection.h"
#include "support/daemon/shop.h"

namespace lockstep::test {

using testing::HasSubstr;
using testing::Not;

struct Ran {
  int status;
  std::string out;
  std::string err;

  [[nodiscard]] Json json() const { return Json::parse(out); }
};

/// A shop whose rules have selects. The daemon serves its metrics.
class Store : public Shop {
 public:
  explicit Store(std::string url, lab::DatabaseServer& database = shared_database())
      : Shop(std::move(url), database) {
    mysql_settings = "timeout = '60s'";
    redis_settings = "timeout = '30s'";
    more = fmt::format("[http]\nlisten = '{}'\n", port_.number());
  }

  /// In `select`, "shop." stands for the schema.
  void add_rule(std::string_view table, std::string_view key, std::string select,
                std::string_view settings = "") {
    for (size_t at = 0; (at = select.find(" shop.", at)) != std::string::npos;) {
      select.replace(++at, 4, schema());
    }
    more += fmt::format("[[rule]]\ntable = \"shop.{}\"\nkeys = ['{}']\nselect = \"{}\"\n{}\n",
                        table, key, select, settings);
  }

  /// `v:${id}` holds the text of u's column v.
  void add_v_rule(const std::string& settings = "", const std::string& condition = "") {
    add_rule("u", "v:${id}", "SELECT v FROM shop.u WHERE id = ${id}" + condition,
             "format = 'text'\n" + settings);
  }

  /// Starts the daemon, and waits for the end of its first replay, during which a change can be
  /// deleted once more than usual.
  [[nodiscard]] std::unique_ptr<Program> settled_sync(const lab::RedisServer& redis) const {
    auto daemon = sync();
    const std::string shard = fmt::format(R"({{shard="{}"}})", redis.address().text());
    daemon->wait_until(
        [&] { return metric("shard_up" + shard) == 1 && metric("shard_replaying" + shard) == 0; },
        "end its replay");
    return daemon;
  }

  [[nodiscard]] Ran command(const std::vector<std::string>& arguments) const {
    const Program program(arguments, config());
    return {program.wait(), program.out(), program.err()};
  }

  /// The one rule's part of the report of `lockstep warm`, which must succeed.
  Json warm() const {
    const Ran ran = command({"warm", "--json"});
    EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
    return ran.json().at("rules").array().at(0);
  }

  /// What a reader of either level is served, or "missing".
  std::string value(const std::string& key) {
    const redis::Reply reply = run({"GET", key});
    const auto entry = cache::decode_entry(reply.text);
    if (reply.is_nil() || (entry && entry->header.kind != cache::Kind::value)) return "missing";
    return entry ? std::string(entry->payload) : reply.text;
  }

  testing::AssertionResult comes_to_hold(const std::string& key, const std::string& wanted) {
    if (eventually([&] { return value(key) == wanted; })) return testing::AssertionSuccess();
    return testing::AssertionFailure() << key << " holds " << value(key);
  }

  /// A write that no daemon sees.
  void unlogged(const std::string& statements) const { sql("SET sql_log_bin = 0;" + statements); }

  [[nodiscard]] double metric(const std::string& name) const {
    const std::string text = monitor::fetch(port_.address(), "/metrics").body;
    const std::string start = "\nlockstep_" + name + " ";
    const size_t at = text.find(start);
    return at == std::string::npos ? -1 : std::stod(text.substr(at + start.size()));
  }

 private:
  lab::Port port_;
};

/// Holds up a select after it has read a row of u, by the row's value of v.
class Gate {
 public:
  explicit Gate(const Shop& shop)
      : name_(shop.schema()), session_(mysql::options_from_url(shop.mysql_url)) {}

  /// For the end of the select's WHERE.
  [[nodiscard]] std::string condition() const {
    return fmt::format(" AND GET_LOCK({0}, 60) + RELEASE_LOCK({0}) > 0", lock("v"));
  }

  void close(int v) { session_.query("DO GET_LOCK(" + lock(std::to_string(v)) + ", 60)"); }
  void open(int v) { session_.query("DO RELEASE_LOCK(" + lock(std::to_string(v)) + ")"); }

  [[nodiscard]] bool comes_to_hold_a_select() {
    const std::string waiting = fmt::format(
        "SELECT 1 FROM information_schema.processlist WHERE state = 'User lock' AND info LIKE "
        "'%{}%'",
        name_);
    return eventually([&] { return !session_.query(waiting).rows.empty(); });
  }

 private:
  [[nodiscard]] std::string lock(std::string_view v) const {
    return fmt::format("CONCAT('{}:', {})", name_, v);
  }

  std::string name_;
  mysql::Connection session_;
};

class OnOneRedis : public testing::Test {
 protected:
  lab::RedisServer redis;
  Store store{redis.url()};
};

/// The parameter is a rule's `level`.
class AtEachLevel : public OnOneRedis, public testing::WithParamInterface<std::string> {
 protected:
  const std::string level = "level = '" + GetParam() + "'\n";
};

inline const auto both_levels = testing::Values("plain", "fenced");
inline const auto level_name = [](const auto& level) { return level.param; };
inline const auto both_databases = testing::Values(lab::Product::mariadb, lab::Product::mysql_8_4);

}  // namespace lockstep::test
