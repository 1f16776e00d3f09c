// Reads and writes at random, and prints its history:
//
//     history_client <strategy> <Redis URL> <MySQL URL> <queue file> <seed>
//
// The table `counter(id, version)` has the rows 0 and 1, cached as decimal text in `counter:<id>`.

#include <fmt/core.h>

#include <functional>
#include <limits>
#include <map>
#include <random>
#include <thread>

#include "base/errors.h"
#include "lockstep/cache.h"
#include "redis/client.h"
#include "sources/mysql/client/connection.h"
#include "support/history/history.h"

namespace {

using namespace lockstep;
using history::Call;

constexpr int rows = 2;
constexpr int writes_to_make = 60;
constexpr int readers = 4;

/// One thread's calls.
class Actor {
 public:
  Actor(std::string strategy, Cache& cache, redis::Client& redis, const mysql::Options& database,
        unsigned seed)
      : strategy_(std::move(strategy)),
        cache_(cache),
        redis_(redis),
        database_(database),
        random_(seed) {}

  void act(Call::Kind kind) {
    id_ = random_() % rows;
    Call call{.kind = kind, .key = fmt::format("counter:{}", id_), .start = now()};
    bool done = true;
    if (kind == Call::Kind::read) {
      call.version = read(call.key);
    } else {
      done = write(call.key).status == WriteResult::Status::done;
      call.version = written_;
    }
    call.end = done ? now() : std::numeric_limits<int64_t>::max();
    fmt::print("{}\n", history::format_call(call));
    dawdle(kind == Call::Kind::read ? 2ms : 20ms);
  }

 private:
  static int64_t now() { return Clock::now().time_since_epoch() / 1ns; }

  /// Widens the windows in which races happen.
  void dawdle(Duration longest) { std::this_thread::sleep_for(longest * (random_() % 100) / 100); }

  std::optional<int64_t> select() {
    const std::string version =
        database_.query(fmt::format("SELECT version FROM counter WHERE id = {}", id_)).text();
    dawdle(6ms);
    return std::stoll(version);
  }

  void update() {
    dawdle(2ms);
    database_.query(
        fmt::format("UPDATE counter SET version = LAST_INSERT_ID(version + 1) WHERE id = {}", id_));
    written_ = std::stoll(database_.query("SELECT LAST_INSERT_ID()").text());
    dawdle(4ms);
  }

  int64_t read(const std::string& key) {
    const auto load = [&] { return select(); };
    if (strategy_ != "fenced" && strategy_ != "strong") return *cache_.get_plain(key, load);
    // Some readers run out of patience, and some refresh.
    const ReadOptions options{.ttl = 40ms * (1 + random_() % 3),
                              .refresh_ahead = random_() % 2 == 0 ? 1s : 0s,
                              .wait = random_() % 4 == 0 ? 0s : 10s};
    if (random_() % 4 != 0) return *cache_.get(key, load, options);
    const auto load_many = [&](const Keys&) { return std::map{std::pair(key, *select())}; };
    return cache_.get_many(Keys{key}, std::identity(), load_many, options).at(key);
  }

  WriteResult write(const std::string& key) {
    const auto commit = [&] { update(); };
    if (strategy_ == "strong") return cache_.write_strong({key}, commit);
    if (strategy_ == "fenced" && random_() % 2 == 0) {
      return cache_.write_through(key, commit, [&] { return select(); });
    }
    if (strategy_ == "fenced" || strategy_ == "db-then-delete") return cache_.write({key}, commit);

    if (strategy_ == "db-then-set") {
      update();
      redis_.run({"SET", key, {written_}}).check();
    } else if (strategy_ == "delete-then-db") {
      cache_.invalidate({key});
      update();
    } else if (strategy_ == "double-delete") {
      cache_.invalidate({key});
      update();
      std::this_thread::sleep_for(1ms);
      cache_.invalidate({key});
    } else {
      throw invalid("no strategy \"{}\"", strategy_);
    }
    return {};
  }

  const std::string strategy_;
  Cache& cache_;
  redis::Client& redis_;
  mysql::Connection database_;
  std::mt19937 random_;
  unsigned id_ = 0;
  int64_t written_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6) return 2;
  Cache cache({.redis = argv[2],
               .timeout = 30s,
               .intent = 60s,
               .queue = open_sqlite_queue(argv[4]),
               .retry_attempts = 0});
  redis::Options redis_options = redis::parse_options(argv[2]);
  redis_options.timeout = 30s;
  redis::Client redis(redis_options);
  const mysql::Options database = mysql::options_from_url(argv[3]);
  const unsigned seed = std::stoul(argv[5]) * (readers + 1);

  Actor writer(argv[1], cache, redis, database, seed);
  std::vector<std::jthread> threads;
  for (int i = 1; i <= readers; ++i) {
    threads.emplace_back([&, i](const std::stop_token& stop) {
      Actor reader(argv[1], cache, redis, database, seed + i);
      while (!stop.stop_requested()) reader.act(Call::Kind::read);
    });
  }
  for (int i = 0; i < writes_to_make; ++i) {
    writer.act(Call::Kind::write);
    writer.act(Call::Kind::read);
  }
  threads.clear();
  fmt::print(stderr, "{} hits\n", cache.stats().hits);
}
