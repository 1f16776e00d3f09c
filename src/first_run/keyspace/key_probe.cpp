#include "first_run/keyspace/key_probe.h"

#include <algorithm>
#include <map>

namespace lockstep::first_run {
namespace {

using redis::Command;
using redis::Reply;
using State = Sighting::State;

constexpr int64_t max_bytes = 1 << 20;
constexpr int64_t bytes_per_member = max_bytes / 1000;
constexpr int64_t bytes_per_round = 4 * max_bytes;

Command on(const rules::Key& key, std::string_view name) {
  Command command(name, key.name);
  if (key.field) command.add(*key.field);
  return command.in_database(key.database);
}

class Probe {
 public:
  Probe(redis::Client& client, std::span<const rules::Key> keys, std::string& trouble)
      : client_(client),
        keys_(keys),
        trouble_(trouble),
        sightings_(keys.size()),
        types_(keys.size()) {}

  std::vector<Sighting> run() {
    for (size_t i = 0; i < keys_.size(); ++i) ask(i, keys_[i].field ? "HEXISTS" : "TYPE");
    for (const auto& [index, reply] : answers()) measure(index, reply);
    int64_t asked = 0;
    for (const auto& [index, reply] : answers()) {
      const bool is_text = keys_[index].field || types_[index] == "string";
      const int64_t size = reply.integer * (is_text ? 1 : bytes_per_member);
      if (size > max_bytes) {
        sightings_[index].state = State::too_large;
        continue;
      }
      ask(index, keys_[index].field ? "HGET" : is_text ? "GET" : "DUMP");
      asked += size;
      if (asked < bytes_per_round) continue;
      take_values();
      asked = 0;
    }
    take_values();
    return std::move(sightings_);
  }

 private:
  void ask(size_t index, std::string_view name) {
    asked_.push_back(index);
    commands_.push_back(on(keys_[index], name));
  }

  std::vector<std::pair<size_t, Reply>> answers() {
    std::vector<Reply> replies = client_.run_all(commands_);
    std::vector<std::pair<size_t, Reply>> good;
    for (size_t i = 0; i < replies.size(); ++i) {
      if (replies[i].failure == redis::Failure::wrong_type) {
        sightings_[asked_[i]].state = State::missing;
      } else if (replies[i].failed()) {
        trouble_ = replies[i].text;
      } else {
        good.emplace_back(asked_[i], std::move(replies[i]));
      }
    }
    asked_.clear();
    commands_.clear();
    return good;
  }

  void measure(size_t index, const Reply& existence) {
    static const std::map<std::string, std::string_view> measures{
        {"string", "STRLEN"}, {"hash", "HLEN"},  {"list", "LLEN"},
        {"set", "SCARD"},     {"zset", "ZCARD"}, {"stream", "XLEN"}};
    types_[index] = existence.text;
    if (keys_[index].field ? existence.integer == 0 : existence.text == "none") {
      sightings_[index].state = State::missing;
    } else if (keys_[index].field) {
      ask(index, "HSTRLEN");
    } else if (measures.contains(existence.text)) {
      ask(index, measures.at(existence.text));
    } else {
      sightings_[index].state = State::too_large;  // A module's type has no size to ask for.
    }
  }

  void take_values() {
    for (const auto& [index, reply] : answers()) {
      sightings_[index] = {reply.is_nil() ? State::missing : State::read,
                           std::hash<std::string>()(reply.text)};
    }
  }

  redis::Client& client_;
  std::span<const rules::Key> keys_;
  std::string& trouble_;
  std::vector<Sighting> sightings_;
  std::vector<std::string> types_;
  std::vector<size_t> asked_;  // The key of each command.
  std::vector<Command> commands_;
};

}  // namespace

std::vector<Sighting> look_at(redis::Client& client, std::span<const rules::Key> keys,
                              std::string& trouble) {
  return Probe(client, keys, trouble).run();
}

}  // namespace lockstep::first_run
