// A case is one drawn query, with a cache of its results, under drawn transactions. The source
// lags, races the writes, crashes and starts again. At each check, every key that has survived must
// hold what the query gives now. Some schemas have foreign keys, and migrations between the writes.
// LOCKSTEP_JOIN_CASES and LOCKSTEP_JOIN_SEED choose other cases.

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/errors.h"
#include "base/text.h"
#include "integration/sources/mysql/joins/draw.h"
#include "sources/mysql/cascades/totals.h"
#include "sources/mysql/joins/plans.h"
#include "support/eventually.h"
#include "support/source/source_fixture.h"

namespace lockstep::test {
namespace {

constexpr size_t cases_a_schema = 25;

constexpr size_t plain_rules_a_schema = 17;
constexpr Duration short_snapshot_age = 300ms;

enum class Scene {
  joins,
  cascades,  ///< With a live stream that keeps up, and a Redis that loses its deletes at times.
  turmoil,   ///< Also migrations, XA, crashes, and a stream that lags past its snapshot.
};

struct Tally {
  size_t cases = 0;
  size_t refused = 0;
  size_t compared = 0;
  size_t deleted = 0;
  std::vector<std::string> stale;
  std::vector<std::string> sweeps;
};

/// One schema, its rules and their cache.
class Trial {
 public:
  /// Writes to `hidden_table` skip the binlog.
  Trial(const lab::DatabaseServer& server, uint64_t seed, Tally& tally, Scene scene,
        int hidden_table)
      : seed_(seed),
        scene_(scene),
        draw_(seed),
        tally_(tally),
        hidden_table_(hidden_table),
        connection_(root_at(server.address())) {
    connection_.query("SET sql_mode = ''");
    for (const std::string& statement : draw_.schema()) connection_.query(statement);
    if (scene != Scene::joins) {
      try_unchecked(draw_.foreign_keys());
      connection_.query("CREATE TABLE marks (id INT PRIMARY KEY)");
      while (specs_.size() < plain_rules_a_schema)
        specs_.push_back(draw_.plain_rule(next_prefix()));
    }
    while (specs_.size() < cases_a_schema) draw_rules();
    std::vector<rules::RuleSpec> followed = specs_;
    if (scene != Scene::joins) followed.push_back({.table = "drawn.marks", .keys = {"mark:${id}"}});
    stream::BinlogSourceOptions options{root_at(server.address())};
    if (scene == Scene::turmoil) options.max_snapshot_age = short_snapshot_age;
    source_ = stream::make_binlog_source(options, rule_set(followed));
    checkpoint_ = source_->open({}).value();
    tally_.cases += specs_.size();
  }

  void run() {
    fill();
    if (scene_ != Scene::joins) return run_cascades();
    for (int round = 0; round < 4; ++round) {
      std::jthread follower;
      if (draw_.one_in(2)) follower = follow_until_a_crash(draw_.below(8));
      for (int i = draw_.below(3); i >= 0; --i) {
        transaction();
        if (draw_.one_in(3)) fill();
      }
      follower = {};
      source_->replay(checkpoint_, [&](const change::Batch& batch) { apply(batch); }, {});
      check();
    }
  }

 private:
  using Values = std::map<std::string, std::string>;

  static std::shared_ptr<const rules::RuleSet> rule_set(const std::vector<rules::RuleSpec>& specs) {
    return std::make_shared<const rules::RuleSet>(rules::RuleSetSpec{specs});
  }

  static std::string prefix_of(const rules::RuleSpec& spec) {
    return spec.keys[0].substr(0, spec.keys[0].find('$'));
  }

  /// A rule with no query caches the columns that it watches.
  static std::string own_value(const rules::RuleSpec& spec, const mysql::Result& rows,
                               const mysql::Row& row) {
    std::map<std::string, mysql::Value> watched;
    for (size_t i = 0; i < row.size(); ++i) {
      if (spec.columns.empty() || spec.columns[0] == rows.columns[i]) {
        watched[rows.columns[i]] = row[i];
      }
    }
    return testing::PrintToString(watched);
  }

  std::string next_prefix() { return fmt::format("r{}:", ++rules_drawn_); }

  void run_cascades() {
    const bool turmoil = scene_ == Scene::turmoil;
    std::jthread follower = follow();
    for (int round = 0; round < 24; ++round) {
      std::unique_lock lag(gate_, std::defer_lock);
      if (turmoil && draw_.one_in(8)) lag.lock();
      const bool loses_deletes = draw_.one_in(4);
      set_deaf(loses_deletes);
      for (int i = draw_.below(3); i >= 0; --i) {
        if (turmoil && draw_.one_in(8)) try_unchecked(draw_.migration());
        cascading_writes(!lag && !loses_deletes);
      }
      if (round % 2 == 1) try_unchecked(draw_.refill());
      if (lag && draw_.one_in(2)) std::this_thread::sleep_for(2 * short_snapshot_age);
      if (lag) lag.unlock();
      const bool crashes = turmoil && draw_.one_in(12);
      if (crashes) follower = {};
      source_->replay(checkpoint(), [&](const change::Batch& batch) { apply(batch); }, {});
      set_deaf(true);
      check();
      if (crashes) follower = follow();
    }
  }

  void cascading_writes(bool can_await) {
    if (draw_.one_in(3)) return transaction();
    const std::vector<std::string> writes = draw_.adoption_and_loss();
    const bool is_xa = scene_ == Scene::turmoil && draw_.one_in(4);
    const bool is_together = is_xa || draw_.one_in(3);
    if (is_together) connection_.query(is_xa ? "XA START 'x'" : "BEGIN");
    try_to(writes[0]);
    if (!is_together && can_await) {
      // Else the first write's own deletes could come late, and do the cascade's job.
      await_stream();
      fill();
    }
    try_to(writes[1]);
    if (!is_xa) return try_to("COMMIT");
    for (const char* verb : {"END", "PREPARE", "COMMIT"}) {
      connection_.query(fmt::format("XA {} 'x'", verb));
    }
  }

  /// A foreign key may refuse a write, and the server a migration.
  void try_to(const std::string& statement) {
    try {
      connection_.query(statement);
    } catch (const mysql::SqlError& error) {
      if (scene_ == Scene::joins || error.kind() != Error::Kind::invalid) throw;
    }
  }

  void try_unchecked(const std::vector<std::string>& statements) {
    connection_.query("SET foreign_key_checks = 0");
    for (const std::string& statement : statements) try_to(statement);
    connection_.query("SET foreign_key_checks = 1");
  }

  std::jthread follow() {
    std::jthread follower([this, from = checkpoint()](const std::stop_token& stop) {
      const auto sink = [&](const change::Batch& batch) {
        const std::scoped_lock gate(gate_);
        for (size_t i = 0; i < batch.keys.size(); ++i) {
          const std::string_view name = batch.keys[i].name;
          if (name.starts_with("mark:")) mark_seen_ = parse_number<int>(name.substr(5)).value();
        }
        apply(batch, /*is_live=*/true);
      };
      source_->follow(from, sink, stop);
    });
    await_stream();
    return follower;
  }

  void await_stream() {
    connection_.query(fmt::format("INSERT INTO marks VALUES ({})", ++marks_));
    ASSERT_TRUE(eventually([&] { return mark_seen_ == marks_; }));
  }

  /// While it is deaf, the live stream's batches are lost, as while Redis is away.
  void set_deaf(bool deaf) {
    const std::scoped_lock lock(mutex_);
    deaf_ = deaf;
  }

  change::Position checkpoint() {
    const std::scoped_lock lock(mutex_);
    return checkpoint_;
  }

  void draw_rules() {
    std::vector<rules::RuleSpec> drawn(cases_a_schema * 2);
    for (rules::RuleSpec& spec : drawn) spec = draw_.rule(next_prefix());
    for (const joins::QueryPlan& plan : joins::read_plans(*rule_set(drawn), connection_, "")) {
      if (specs_.size() == cases_a_schema) return;
      if (plan.problem.empty()) {
        specs_.push_back(drawn[plan.rule]);
      } else {
        ++tally_.refused;
        EXPECT_THAT(plan.problem, testing::HasSubstr("could change every key"));
      }
    }
  }

  std::jthread follow_until_a_crash(int batches) {
    return std::jthread([this, batches, from = checkpoint_](const std::stop_token& stop) mutable {
      const auto sink = [&](const change::Batch& batch) {
        if (batches-- > 0) apply(batch);
      };
      source_->follow(from, sink, stop);
    });
  }

  void apply(const change::Batch& batch, bool is_live = false) {
    const std::scoped_lock lock(mutex_);
    if (is_live && deaf_) return;
    for (size_t i = 0; i < batch.keys.size(); ++i) {
      tally_.deleted += cache_.erase(std::string(batch.keys[i].name));
    }
    for (const change::SweepRequest& sweep : batch.sweeps) {
      tally_.sweeps.push_back(fmt::format("seed {}: {}", seed_, sweep.reason));
      for (const rules::RuleIndex rule : sweep.rules) {
        if (rule == specs_.size()) continue;
        const std::string prefix = prefix_of(specs_[rule]);
        std::erase_if(cache_, [&](const auto& item) { return item.first.starts_with(prefix); });
      }
    }
    if (batch.position) checkpoint_ = *batch.position;
  }

  void transaction() {
    if (hidden_table_ >= 0) {
      connection_.query("SET sql_log_bin = 0");
      connection_.query(draw_.write(hidden_table_));
      connection_.query("SET sql_log_bin = 1");
    }
    connection_.query("BEGIN");
    for (int i = draw_.below(3); i >= 0; --i) {
      try_to(draw_.write(draw_.below(Draw::tables)));
    }
    connection_.query(draw_.one_in(10) ? "ROLLBACK" : "COMMIT");
  }

  std::string result_for(std::string sql, const mysql::Result& rows, const mysql::Row& row) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string mark = "${" + rows.columns[i] + "}";
      const bool is_text = row[i] && rows.columns[i] == "s";
      const std::string literal = is_text ? connection_.quote(*row[i]) : row[i].value_or("NULL");
      for (size_t at = 0; (at = sql.find(mark)) != std::string::npos;) {
        sql.replace(at, mark.size(), literal);
      }
    }
    std::vector<mysql::Row> found = connection_.query(sql).rows;
    std::ranges::sort(found);
    return testing::PrintToString(found);
  }

  /// A key's value is made of the query's results for all the rows that give the key.
  Values values_of(const rules::RuleSpec& spec, const Values& known) {
    const std::string& key = spec.keys.front();
    const size_t mark = key.find("${");
    const std::string column = key.substr(mark + 2, key.size() - mark - 3);
    const mysql::Result rows = connection_.query("SELECT * FROM " + spec.table);
    const auto place = std::ranges::find(rows.columns, column) - rows.columns.begin();
    Values values;
    std::map<std::string, std::multiset<std::string>> results;
    for (const mysql::Row& row : rows.rows) {
      const std::string name = key.substr(0, mark) + row[place].value_or("");
      if (!row[place] || known.contains(name)) continue;
      results[name].insert(spec.depends_on.empty() ? own_value(spec, rows, row)
                                                   : result_for(spec.depends_on[0], rows, row));
    }
    for (const auto& [name, each] : results) values[name] = testing::PrintToString(each);
    return values;
  }

  // This thread alone writes, so a value is still true when it is stored.
  void fill() {
    for (const rules::RuleSpec& spec : specs_) {
      std::unique_lock lock(mutex_);
      const Values cached = cache_;
      lock.unlock();
      Values values = values_of(spec, cached);
      lock.lock();
      cache_.merge(values);
    }
  }

  void check() {
    Values fresh;
    for (const rules::RuleSpec& spec : specs_) {
      Values values = values_of(spec, {});
      const std::string prefix = prefix_of(spec);
      for (const auto& [key, cached] : cache_) {
        if (!key.starts_with(prefix)) continue;
        ++tally_.compared;
        if (values.contains(key) && values[key] == cached) continue;
        tally_.stale.push_back(fmt::format("seed {}: {} of {} by {}", seed_, key, spec.table,
                                           join(spec.depends_on, "")));
      }
      fresh.merge(values);
    }
    cache_ = std::move(fresh);
  }

  uint64_t seed_;
  Scene scene_;
  Draw draw_;
  Tally& tally_;
  int hidden_table_;
  mysql::Connection connection_;
  int rules_drawn_ = 0;
  std::vector<rules::RuleSpec> specs_;
  std::unique_ptr<change::Source> source_;
  int marks_ = 0;
  std::atomic<int> mark_seen_ = 0;
  std::mutex gate_;  // Holding it blocks the live stream.
  std::mutex mutex_;
  bool deaf_ = false;
  Values cache_;
  change::Position checkpoint_;
};

size_t setting(const char* name, size_t usual) {
  const char* text = std::getenv(name);
  return text == nullptr ? usual : parse_number<size_t>(text).value();
}

class DrawnJoins : public testing::TestWithParam<lab::Product> {
 protected:
  void SetUp() override { REQUIRE_SERVER(GetParam()); }

  static Tally run(size_t cases, Scene scene, int hidden_table = -1) {
    Tally tally;
    const cascades::Totals before = cascades::totals();
    for (uint64_t seed = setting("LOCKSTEP_JOIN_SEED", 1); tally.cases < cases; ++seed) {
      Trial(shared_database(GetParam()), seed, tally, scene, hidden_table).run();
    }
    fmt::print("{} cases ({} more refused): {} keys deleted, {} survivors compared, {} stale\n",
               tally.cases, tally.refused, tally.deleted, tally.compared, tally.stale.size());
    fmt::print("{} cascades resolved and {} swept, of {} sweeps\n",
               cascades::totals().resolved - before.resolved,
               cascades::totals().swept - before.swept, tally.sweeps.size());
    return tally;
  }
};

TEST_P(DrawnJoins, LeaveNoKeyStale) {
  const Tally tally = run(setting("LOCKSTEP_JOIN_CASES", 150), Scene::joins);
  EXPECT_THAT(tally.stale, testing::IsEmpty());
  EXPECT_THAT(tally.sweeps, testing::IsEmpty());
  EXPECT_GT(tally.compared, tally.cases);
}

TEST_P(DrawnJoins, LeaveNoKeyStaleAndNeedNoSweepUnderForeignKeys) {
  const uint64_t resolved = cascades::totals().resolved;
  const Tally tally = run(setting("LOCKSTEP_JOIN_CASES", 50), Scene::cascades);
  EXPECT_THAT(tally.stale, testing::IsEmpty());
  EXPECT_THAT(tally.sweeps, testing::IsEmpty());
  EXPECT_GT(tally.compared, tally.cases);
  EXPECT_GT(cascades::totals().resolved, resolved);
}

TEST_P(DrawnJoins, LeaveNoKeyStaleThroughMigrationsAndLag) {
  const Tally tally = run(setting("LOCKSTEP_JOIN_CASES", 50), Scene::turmoil);
  EXPECT_THAT(tally.stale, testing::IsEmpty());
  EXPECT_GT(tally.compared, tally.cases);
}

TEST_P(DrawnJoins, GoStaleIfATableIsNotFollowed) {
  EXPECT_THAT(run(cases_a_schema, Scene::joins, 2).stale, testing::Not(testing::IsEmpty()));
}

INSTANTIATE_TEST_SUITE_P(, DrawnJoins,
                         testing::Values(lab::Product::mariadb, lab::Product::mysql_8_4),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::test
