// A case is one drawn query, with a cache of its results, under drawn transactions. The source
// lags, races the writes, crashes and starts again. At each check, every key that has survived must
// hold what the query gives now. LOCKSTEP_JOIN_CASES and LOCKSTEP_JOIN_SEED choose other cases.

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>

#include "base/errors.h"
#include "base/text.h"
#include "integration/sources/mysql/joins/draw.h"
#include "sources/mysql/joins/plans.h"
#include "support/source/source_fixture.h"

namespace lockstep::test {
namespace {

constexpr size_t cases_a_schema = 25;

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
  Trial(const lab::DatabaseServer& server, uint64_t seed, Tally& tally, int hidden_table)
      : seed_(seed),
        draw_(seed),
        tally_(tally),
        hidden_table_(hidden_table),
        connection_(root_at(server.address())) {
    connection_.query("SET sql_mode = ''");
    for (const std::string& statement : draw_.schema()) connection_.query(statement);
    while (specs_.size() < cases_a_schema) draw_rules();
    source_ = stream::make_binlog_source({root_at(server.address())}, rule_set(specs_));
    checkpoint_ = source_->open({}).value();
    tally_.cases += specs_.size();
  }

  void run() {
    fill();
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

  void draw_rules() {
    std::vector<rules::RuleSpec> drawn(cases_a_schema * 2);
    for (rules::RuleSpec& spec : drawn) spec = draw_.rule(fmt::format("r{}:", ++rules_drawn_));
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

  void apply(const change::Batch& batch) {
    const std::scoped_lock lock(mutex_);
    for (size_t i = 0; i < batch.keys.size(); ++i) {
      tally_.deleted += cache_.erase(std::string(batch.keys[i].name));
    }
    for (const change::SweepRequest& sweep : batch.sweeps) tally_.sweeps.push_back(sweep.reason);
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
      connection_.query(draw_.write(draw_.below(Draw::tables)));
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
    const mysql::Result rows = connection_.query("SELECT * FROM " + spec.table + " ORDER BY id");
    const auto place = std::ranges::find(rows.columns, column) - rows.columns.begin();
    Values values;
    for (const mysql::Row& row : rows.rows) {
      const std::string name = key.substr(0, mark) + row[place].value_or("");
      if (!row[place] || known.contains(name)) continue;
      values[name] += result_for(spec.depends_on[0], rows, row);
    }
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
      const std::string prefix = spec.keys[0].substr(0, spec.keys[0].find('$'));
      for (const auto& [key, cached] : cache_) {
        if (!key.starts_with(prefix)) continue;
        ++tally_.compared;
        if (values.contains(key) && values[key] == cached) continue;
        tally_.stale.push_back(
            fmt::format("seed {}: {} of {} by {}", seed_, key, spec.table, spec.depends_on[0]));
      }
      fresh.merge(values);
    }
    cache_ = std::move(fresh);
  }

  uint64_t seed_;
  Draw draw_;
  Tally& tally_;
  int hidden_table_;
  mysql::Connection connection_;
  int rules_drawn_ = 0;
  std::vector<rules::RuleSpec> specs_;
  std::unique_ptr<change::Source> source_;
  std::mutex mutex_;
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

  static Tally run(size_t cases, int hidden_table) {
    Tally tally;
    for (uint64_t seed = setting("LOCKSTEP_JOIN_SEED", 1); tally.cases < cases; ++seed) {
      Trial(shared_database(GetParam()), seed, tally, hidden_table).run();
    }
    fmt::print("{} cases ({} more refused): {} keys deleted, {} survivors compared, {} stale\n",
               tally.cases, tally.refused, tally.deleted, tally.compared, tally.stale.size());
    return tally;
  }
};

TEST_P(DrawnJoins, LeaveNoKeyStale) {
  const Tally tally = run(setting("LOCKSTEP_JOIN_CASES", 150), -1);
  EXPECT_THAT(tally.stale, testing::IsEmpty());
  EXPECT_THAT(tally.sweeps, testing::IsEmpty());
  EXPECT_GT(tally.compared, tally.cases);
}

TEST_P(DrawnJoins, GoStaleIfATableIsNotFollowed) {
  EXPECT_THAT(run(cases_a_schema, 2).stale, testing::Not(testing::IsEmpty()));
}

INSTANTIATE_TEST_SUITE_P(, DrawnJoins,
                         testing::Values(lab::Product::mariadb, lab::Product::mysql_8_4),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::test
