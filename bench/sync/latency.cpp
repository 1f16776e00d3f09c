// The time from a commit to its key being gone, at steady rates; and what readers leave stale.

#include <array>
#include <mutex>
#include <utility>

#include "base/errors.h"
#include "load.h"
#include "parts.h"

namespace lockstep::bench {
namespace {

constexpr std::string_view prefix = Load::prefix;
const std::string limit_name = "limit: the writer deletes";

struct Phases {
  Phases(const Plan& plan, double warm_up_thousands)
      : warm_up{5000, plan.thousands(warm_up_thousands)},
        steady{{{5000, plan.thousands(15)}, {100, plan.thousands(60) / 100}}},
        refill{2000, plan.thousands(5)} {}

  [[nodiscard]] size_t rows() const {
    return 1 + warm_up.commits + steady[0].commits + steady[1].commits + refill.commits;
  }

  Phase warm_up;
  std::array<Phase, 2> steady;
  Phase refill;
};

struct Outcome {
  std::string name;
  std::array<Delays, 2> delays;
  size_t stale = 0;
  double megabytes = 0;
};

/// The limit: a writer asks the barrier's query and deletes its own key, with no binlog and no
/// other thread in between. Keys that come while it does so share its next query.
class OwnDeletes {
 public:
  OwnDeletes(Database& database, Cache& cache)
      : sql_(database.options()),
        redis_(cache.connect()),
        query_(database.server().is_mariadb() ? "SHOW STATUS LIKE 'Binlog_snapshot_%'"
                                              : "SELECT @@global.gtid_executed") {}

  void add(size_t id) {
    std::unique_lock lock(mutex_);
    waiting_.push_back(id);
    if (std::exchange(busy_, true)) return;
    while (!waiting_.empty()) {
      const std::vector<size_t> ids = std::exchange(waiting_, {});
      lock.unlock();
      erase(ids);
      lock.lock();
    }
    busy_ = false;
  }

  /// The median query since the last call.
  double take_barrier_micros() { return std::exchange(queries_, {}).median(); }

 private:
  void erase(const std::vector<size_t>& ids) {
    const TimePoint began = Clock::now();
    sql_.query(query_);
    queries_.add(micros(Clock::now() - began));
    redis_.begin(1 + ids.size());
    redis_.add("UNLINK");
    for (const size_t id : ids) redis_.add(fmt::format("{}{}", prefix, id));
    read_replies(redis_);
  }

  mysql::Connection sql_;
  redis::Connection redis_;
  std::string query_;
  std::mutex mutex_;
  std::vector<size_t> waiting_;
  bool busy_ = false;
  Samples queries_;
};

/// A reader loads each row the moment that its key goes. Each row changes once, so the value that
/// it caches is stale only if the delete came before the commit was visible.
size_t count_stale(Load& load, const Phase& phase, Database& database, Cache& cache) {
  mysql::Connection reader(database.options());
  redis::Connection redis = cache.connect();
  const auto select = [&](size_t id) {
    return reader.execute("SELECT stock FROM product WHERE id = ?", {{uint64_t{id}}}).text();
  };
  std::vector<size_t> refilled;
  load.run(phase, [&](size_t id) {
    redis.call({"SET", fmt::format("{}{}", prefix, id), select(id)});
    refilled.push_back(id);
  });
  size_t stale = 0;
  for (const size_t id : refilled) {
    const std::string key = fmt::format("{}{}", prefix, id);
    const redis::Reply cached = redis.call({"GET", key});
    if (!cached.is_nil() && cached.text != select(id)) ++stale;
    redis.call({"UNLINK", key});
  }
  return stale;
}

/// With no contender, measures the limit.
Outcome run_phases(const Contender* contender, const Phases& phases, Database& database) {
  Cache cache;
  const Start start(database, cache);
  cache.reset({.rows = phases.rows()});
  std::optional<lab::Process> process;
  std::optional<OwnDeletes> own;
  if (contender != nullptr) {
    process.emplace(contender->command(start));
  } else {
    own.emplace(database, cache);
  }
  Load load(database, cache, [&](size_t id) {
    if (own) own->add(id);
  });
  Outcome result{contender != nullptr ? contender->name : limit_name};
  load.run({.rate = 1, .commits = 1});  // It has started.
  load.run(phases.warm_up);
  if (own) own->take_barrier_micros();
  for (size_t i = 0; i < phases.steady.size(); ++i) {
    result.delays[i] = load.run(phases.steady[i]);
    if (own) result.delays[i].barrier = own->take_barrier_micros();
  }
  result.stale = count_stale(load, phases.refill, database, cache);
  cache.check();
  if (process) result.megabytes = peak_megabytes(*process);
  return result;
}

const Outcome* find(const std::vector<Outcome>& results, const std::string& name) {
  const auto found = std::ranges::find(results, name, &Outcome::name);
  return found == results.end() ? nullptr : &*found;
}

void judge_delays(const std::vector<Outcome>& results, size_t phase, const std::string& where,
                  Report& report) {
  const Samples& ours = find(results, names::lockstep)->delays[phase].gone;
  const Delays& limit = find(results, limit_name)->delays[phase];
  report.at_most("p50 ÷ the limit's", 1.5, ours.median() / limit.gone.median(), where);
  for (const std::string& name : {names::go_mysql, names::canal, names::debezium}) {
    const Outcome* peer = find(results, name);
    if (peer == nullptr) continue;
    for (const int percent : {50, 99}) {
      const double mine = ours.percentile(percent / 100.0);
      const double theirs = peer->delays[phase].gone.percentile(percent / 100.0);
      if (name != names::go_mysql) {
        report.at_most(fmt::format("p{} ÷ {}", percent, name), 1, mine / theirs, where);
      } else {
        report.at_most(fmt::format("p{} behind {}, in barrier queries", percent, name), 1,
                       (mine - theirs) / limit.barrier, where);
      }
    }
  }
}

void print_delays(const std::vector<Outcome>& results, size_t phase, const std::string& where) {
  print_heading(fmt::format("Latency in µs: {}. A barrier query took {} µs", where,
                            figure(results.front().delays[phase].barrier)),
                {"", "key gone, p50", "key gone, p99", "COMMIT returned, p50"});
  for (const Outcome& result : results) {
    const Delays& delays = result.delays[phase];
    print_row({result.name, delays.median_and_range().text(), figure(delays.gone.percentile(0.99)),
               figure(delays.committed.median())});
  }
}

void print_stale(const std::vector<Outcome>& results, const Phases& phases,
                 const std::string& where, Report& report) {
  print_heading(fmt::format("Refilling readers and steady memory: {}", where),
                {"", fmt::format("keys left stale, of {}", phases.refill.commits), "peak MB"});
  for (const Outcome& result : results) {
    if (result.name == limit_name) continue;
    print_row({result.name, std::to_string(result.stale), figure(result.megabytes)});
    if (!result.name.starts_with(names::lockstep)) continue;
    report.at_most("keys left stale", 0, static_cast<double>(result.stale), where);
    report.at_most("peak MB at steady rates", 32, result.megabytes, where);
  }
}

}  // namespace

void measure_latency(const Plan& plan, Report& report) {
  const Phases phases(plan, 5);
  const Phases jvm_phases(plan, 40);
  for (const lab::Product product : plan.databases) {
    Database database(product);
    database.create_table("product", first_id + jvm_phases.rows());
    std::vector<Outcome> results{run_phases(nullptr, phases, database)};
    for (const Contender& contender : plan.contenders) {
      const bool is_jvm = contender.runtime == Contender::Runtime::jvm;
      results.push_back(run_phases(&contender, is_jvm ? jvm_phases : phases, database));
    }
    std::string where;
    for (size_t i = 0; i < phases.steady.size(); ++i) {
      where = fmt::format("{}, {} commits/s", database.name(),
                          figure(static_cast<double>(phases.steady[i].rate)));
      print_delays(results, i, where);
      judge_delays(results, i, where, report);
    }
    print_stale(results, phases, std::string(database.name()), report);

    Report::Panel panel{where + ": median µs to key gone (less is better)"};
    for (const Outcome& result : results) {
      panel.dots.push_back({result.name, result.delays.back().median_and_range()});
    }
    report.add_panel(std::move(panel));
  }
}

}  // namespace lockstep::bench
