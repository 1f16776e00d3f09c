#include "lab/key_monitor.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/random.h"
#include "base/text.h"

namespace lockstep::lab {
namespace {

constexpr std::string_view daemon = "daemon";

/// A line of MONITOR: 1700000000.123456 [0 127.0.0.1:5000] "SET" "key" "value"
struct Observation {
  WallClock::time_point at;
  std::string_view source;  ///< An address, "unix:<path>" or "lua".
  std::vector<std::string_view> words;
};

Observation parse_observation(std::string_view line) {
  const std::vector<std::string_view> time = split(line.substr(0, line.find(' ')), '.');
  const size_t source = line.find(' ', line.find('[')) + 1;
  const size_t words = line.find("] \"");
  Observation observation{.source = line.substr(source, words - source)};
  observation.at += std::chrono::seconds(parse_number<int64_t>(time.at(0)).value()) +
                    std::chrono::microseconds(parse_number<int64_t>(time.at(1)).value());
  // No word of the lab's holds a quote, so every other piece between quotes is a word.
  const std::vector<std::string_view> pieces = split(line.substr(words), '"');
  for (size_t i = 1; i < pieces.size(); i += 2) observation.words.push_back(pieces[i]);
  return observation;
}

bool is_delete(std::string_view command) { return command == "del" || command == "unlink"; }

bool is_write(std::string_view command) {
  return is_delete(command) || command == "set" || command == "zadd" || command == "zrem";
}

std::string_view field(std::string_view client, std::string_view name) {
  for (const std::string_view pair : split(client, ' ')) {
    if (pair.starts_with(name)) return pair.substr(name.size());
  }
  return {};
}

}  // namespace

KeyMonitor::KeyMonitor(Stage& stage, std::string key, Timeline& timeline)
    : stage_(stage), key_(std::move(key)), timeline_(timeline), monitor_(stage.connect_to_redis()) {
  monitor_.call({"MONITOR"});
}

void KeyMonitor::learn_users() {
  const std::string clients = stage_.redis().call({"CLIENT", "LIST"}).text;
  for (const std::string_view client : split(clients, '\n')) {
    users_[std::string(field(client, "addr="))] = field(client, "user=");
  }
}

void KeyMonitor::catch_up() {
  const std::string mark = random_token();
  stage_.redis().call({"ECHO", mark});
  learn_users();
  for (std::string line; line.find(mark) == std::string::npos;) {
    monitor_.append_encoded("", 1);  // A line comes like the reply to a command of no bytes.
    line = monitor_.read().checked().text;
    take_in(line);
  }
}

void KeyMonitor::take_in(std::string_view line) {
  const Observation observation = parse_observation(line);
  if (observation.source.starts_with("unix:")) {
    sender_ = daemon;  // Nobody else uses the socket.
  } else if (observation.source != "lua") {
    const auto user = users_.find(observation.source);
    sender_ = user == users_.end() ? "a client" : user->second;
  }

  const std::string command = ascii_lower(observation.words.at(0));
  const auto concerns_key = [&](std::string_view word) { return word.ends_with(key_); };
  if (!is_write(command) || std::ranges::none_of(observation.words, concerns_key)) return;
  if (sender_ == daemon && is_delete(command)) daemon_deletes_.push_back(observation.at);
  const std::vector<std::string> words(observation.words.begin(), observation.words.end());
  timeline_.push_back({observation.at, sender_, "redis: " + join(words, " ")});
}

void KeyMonitor::wait_for_daemon(WallClock::time_point commit, Duration delay) {
  constexpr Duration patience = 20s;
  const auto deleted_twice = [&] {
    catch_up();
    const auto first = std::ranges::lower_bound(daemon_deletes_, commit);
    return daemon_deletes_.end() - first >= 2 && daemon_deletes_.back() >= commit + delay;
  };
  if (!stage_.wait_until(deleted_twice, patience, 10ms)) {
    timeline_.push_back({WallClock::now(), "lab",
                         fmt::format("saw no second delete within {}", format_duration(patience))});
  }
}

}  // namespace lockstep::lab
