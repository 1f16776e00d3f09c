#include "sources/mysql/joins/join_source.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/log.h"
#include "base/retry.h"
#include "change/batch_builder.h"
#include "sources/mysql/joins/relay.h"

namespace lockstep::joins {
namespace {

/// One set of plans, and the stream that follows their tables.
struct Edition {
  Edition(const Options& options, std::shared_ptr<const rules::RuleSet> rules, Plans plans)
      : followed(std::move(rules), std::move(plans)), stream(options.make_stream(followed)) {}

  [[nodiscard]] bool has_work() const {
    return std::ranges::any_of(
        followed.plans(), [](const QueryPlan& plan) { return plan.has_work() || !plan.is_select; });
  }

  Followed followed;
  std::unique_ptr<change::Source> stream;
};

Plans plans_now(const rules::RuleSet& rules, const mysql::Options& primary,
                const std::stop_token& stop) {
  mysql::Connection connection(primary, stop);
  connection.query(
      "SET sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_mode = ''");
  return read_plans(rules, connection, primary.database);
}

std::vector<rules::RuleIndex> rules_that_differ(const Plans& a, const Plans& b) {
  std::vector<rules::RuleIndex> found;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) found.push_back(a[i].rule);
  }
  return found;
}

class JoinSource : public change::Source {
 public:
  JoinSource(Options options, std::shared_ptr<const rules::RuleSet> rules)
      : options_(std::move(options)),
        rules_(std::move(rules)),
        unopened_(options_.make_stream(Followed(rules_, {}))) {}

  std::optional<change::Position> open(const std::stop_token& stop) override {
    const std::scoped_lock lock(planning_);
    if (std::exchange(opens_, true) && current()) return current()->stream->open(stop);
    std::optional<Plans> plans = first_plans(*rules_, options_.primary, stop);
    if (!plans) return std::nullopt;
    try {
      return open_with(*plans, stop);
    } catch (const Error& error) {
      // A select must not keep the daemon from starting, as for a grant on a table that it joins.
      bool dropped = false;
      for (QueryPlan& plan : *plans) {
        if (!plan.is_select || !plan.has_work()) continue;
        plan = {.rule = plan.rule, .is_select = true, .problem = error.what()};
        dropped = true;
      }
      if (!dropped) throw;
      std::optional<change::Position> present = open_with(*plans, stop);
      log::warn("the tables that the rules' selects join cannot be followed: {}", error.what());
      return present;
    }
  }

  void follow(const change::Position& from, const change::Sink& sink,
              const std::stop_token& stop) override {
    run({&Source::follow, true}, from, sink, stop);
  }

  void replay(const change::Position& from, const change::Sink& sink,
              const std::stop_token& stop) override {
    run({&Source::replay}, from, sink, stop);
  }

  void reread(const change::Position& from, const change::Position& until, const change::Sink& sink,
              const std::stop_token& stop) override {
    const auto start = [&](Source& stream, const auto& at, const auto& to, const auto& done) {
      stream.reread(at, until, to, done);
    };
    run({.start = start, .is_second = true}, from, sink, stop);
  }

  [[nodiscard]] bool rewinds() const override { return unopened_->rewinds(); }

  void stored(std::span<const change::Position> checkpoints) override {
    if (const auto edition = current()) edition->stream->stored(checkpoints);
  }

  [[nodiscard]] bool covers(const change::Position& a, const change::Position& b) const override {
    const std::shared_ptr<const Edition> edition = current();
    return (edition ? edition->stream : unopened_)->covers(a, b);
  }

 private:
  /// One of a stream's three ways to deliver.
  struct Reading {
    std::function<void(Source&, const change::Position&, const change::Sink&,
                       const std::stop_token&)>
        start;
    bool is_live = false;
    bool is_second = false;  // An earlier reading has had the plans reviewed for these changes.
  };

  [[nodiscard]] std::shared_ptr<const Edition> current() const {
    const std::scoped_lock lock(mutex_);
    return edition_;
  }

  void adopt(std::shared_ptr<const Edition> edition) {
    const std::scoped_lock lock(mutex_);
    edition_.swap(edition);
  }

  std::optional<change::Position> open_with(const Plans& plans, const std::stop_token& stop) {
    auto edition = std::make_shared<const Edition>(options_, rules_, plans);
    std::optional<change::Position> present = edition->stream->open(stop);
    if (present) adopt(std::move(edition));
    return present;
  }

  // A query that no longer fits keeps its last plan.
  Review review(const std::stop_token& stop) {
    const std::scoped_lock lock(planning_);
    const std::shared_ptr<const Edition> edition = current();
    const Plans& known = edition->followed.plans();
    Plans plans = plans_now(*rules_, options_.primary, stop);
    Review found;
    for (size_t i = 0; i < plans.size(); ++i) {
      if (known[i].problem.empty() && !plans[i].problem.empty()) {
        found.broken.insert(plans[i].rule);
        found.problem = plans[i].problem;
      }
      if (!known[i].problem.empty() || !plans[i].problem.empty()) plans[i] = known[i];
    }
    if (plans == known) return found;
    try {
      if (!opens_) {
        adopt(std::make_shared<const Edition>(options_, rules_, plans));
      } else if (!open_with(plans, stop)) {
        throw unavailable("stopped");
      }
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::invalid) throw;
      for (const rules::RuleIndex rule : rules_that_differ(known, plans)) found.broken.insert(rule);
      found.problem = error.what();
    }
    return found;
  }

  // The plans may be older than `from`, so that the stream would not show the DDL in between.
  std::optional<Review> prepare(const Reading& reading, const std::stop_token& stop) {
    if (const std::shared_ptr<const Edition> edition = current()) {
      if (!edition->has_work() || reading.is_second) return Review();
      std::optional<Review> found;
      Retry("MySQL").run(stop, [&] { found = review(stop); });
      return found;
    }
    const std::scoped_lock lock(planning_);
    const std::optional<Plans> plans = first_plans(*rules_, options_.primary, stop);
    if (!plans) return std::nullopt;
    adopt(std::make_shared<const Edition>(options_, rules_, *plans));
    return Review();
  }

  void run(const Reading& reading, change::Position from, const change::Sink& sink,
           const std::stop_token& stop) {
    const std::optional<Review> first = prepare(reading, stop);
    if (!first) return;
    std::shared_ptr<const Edition> edition = current();
    if (!edition->has_work()) return reading.start(*edition->stream, from, sink, stop);
    for (bool reviews = !first->broken.empty();; reviews = true) {
      std::optional<change::Position> reached = relay(*edition, reading, from, reviews, sink, stop);
      if (!reached) return;
      // All that was read by the old plans is visible by now, so one sweep makes up for it.
      const std::shared_ptr<const Edition> old = std::exchange(edition, current());
      from = std::move(*reached);
      change::Batch batch{.position = from, .visible_at = Clock::now()};
      change::request_sweep(batch, rules::SweepCause::ddl,
                            rules_that_differ(old->followed.plans(), edition->followed.plans()),
                            "the tables or views of its queries have changed");
      sink(batch);
    }
  }

  std::optional<change::Position> relay(const Edition& edition, const Reading& reading,
                                        const change::Position& from, bool reviews_at_once,
                                        const change::Sink& sink, const std::stop_token& stop) {
    std::stop_source stream;
    const std::stop_callback end_stream(stop, [&] { stream.request_stop(); });
    const auto review_edition = [&](const std::stop_token& done) {
      Review found = review(done);
      found.replaced = current().get() != &edition;
      return found;
    };
    Relay between({edition.followed, options_, sink, review_edition, stream, reading.is_live}, from,
                  reviews_at_once);
    const auto take = [&](const change::Batch& batch) {
      // Another stream's review may have replaced the plans.
      if (batch.position && current().get() != &edition) between.ask_for_review();
      between.take(batch);
    };
    reading.start(*edition.stream, from, take, stream.get_token());
    return between.finish(stop);
  }

  const Options options_;
  const std::shared_ptr<const rules::RuleSet> rules_;
  const std::unique_ptr<change::Source> unopened_;
  std::mutex planning_;  // Held while the server is read.
  bool opens_ = false;
  mutable std::mutex mutex_;
  std::shared_ptr<const Edition> edition_;
};

}  // namespace

std::optional<Plans> first_plans(const rules::RuleSet& rules, const mysql::Options& primary,
                                 const std::stop_token& stop) {
  std::optional<Plans> plans;
  Retry("MySQL").run(stop, [&] { plans = plans_now(rules, primary, stop); });
  for (const QueryPlan& plan : plans.value_or(Plans())) {
    for (const SlowLookup& slow : slow_lookups(rules, plan))
      log::warn("{}. {}", slow.problem, slow.cure);
    if (plan.problem.empty()) continue;
    if (!plan.is_select) throw invalid("{}", plan.problem);
    log::warn("{}. Only changes of the rule's own table delete its keys", plan.problem);
  }
  return plans;
}

std::unique_ptr<change::Source> make_join_source(Options options,
                                                 std::shared_ptr<const rules::RuleSet> rules) {
  if (!has_queries(*rules)) return options.make_stream(Followed(std::move(rules), {}));
  return std::make_unique<JoinSource>(std::move(options), std::move(rules));
}

}  // namespace lockstep::joins
