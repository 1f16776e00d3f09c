#include "sources/messages/readers/column_types.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "base/errors.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/text.h"
#include "sources/mysql/client/connection.h"
#include "sources/mysql/stream/catalog.h"

namespace lockstep::messages {
namespace {

constexpr Duration shortest_types_period = 5s;
// With thousands of tables a read is slow, and must take little of the database's time.
constexpr int rest_per_read = 50;
// Messages name the tables, so their number has no other bound.
constexpr size_t most_answers = 100'000;

bool spell_alike(const std::optional<row::Column>& a, const std::optional<row::Column>& b) {
  if (!a || !b) return !a && !b;
  const auto facts = [](const row::Column& c) {
    return std::tie(c.type, c.length, c.scale, c.is_unsigned, c.zerofill_width, c.spelling,
                    c.charset, c.labels);
  };
  return facts(*a) == facts(*b);
}

}  // namespace

ColumnTypes::ColumnTypes(const rules::RuleSet& rules, std::vector<mysql::Options> databases,
                         OnOutdated on_outdated)
    : rules_(rules),
      databases_(std::move(databases)),
      on_outdated_(std::move(on_outdated)),
      catalogs_(databases_.size()) {}

void ColumnTypes::open(const std::stop_token& stop) {
  for (size_t i = 0; i < databases_.size(); ++i) {
    Retry("MySQL").run(stop, [&] {
      mysql::Connection connection(databases_[i], stop);
      const auto catalog =
          std::make_shared<stream::Catalog>(rules_, connection, /*reads_binlog=*/false);
      keep(i, catalog);
      // Each of several has only some of the tables, and the publishers have checked them.
      if (databases_.size() > 1) return;
      for (const mysql::Problem& problem : catalog->problems(connection)) {
        if (problem.fatal) throw invalid("{}", problem.text());
      }
    });
  }
  if (databases_.empty()) return;
  reader_ = std::jthread([this](const std::stop_token& done) { keep_reading(done); });
}

void ColumnTypes::keep_reading(const std::stop_token& stop) {
  for (Duration rest = shortest_types_period; sleep_for(rest, stop);) {
    const TimePoint began = Clock::now();
    read_again(stop);
    rest =
        std::clamp<Duration>((Clock::now() - began) * rest_per_read, shortest_types_period, 5min);
  }
}

void ColumnTypes::read_again(const std::stop_token& stop) {
  const std::scoped_lock lock(reading_);
  std::string problem;
  for (size_t i = 0; i < databases_.size(); ++i) {
    try {
      mysql::Connection connection(databases_[i], stop);
      keep(i, std::make_shared<stream::Catalog>(rules_, connection, /*reads_binlog=*/false));
    } catch (const Error& error) {
      problem = error.what();
    }
  }
  if (std::exchange(problem_, problem) != problem && !problem.empty() && !stop.stop_requested()) {
    log::warn("going by the column types that were last read: {}", problem);
  }
}

void ColumnTypes::keep(size_t database, std::shared_ptr<const stream::Catalog> catalog) {
  const std::scoped_lock lock(mutex_);
  catalogs_[database] = std::move(catalog);
  std::set<mysql::TableName> outdated;
  for (auto& [question, answer] : answers_) {
    std::optional<row::Column> column = look_up(question);
    if (!spell_alike(answer, column)) outdated.insert(question.first);
    answer = std::move(column);
  }
  for (const mysql::TableName& table : outdated) on_outdated_(table);
}

std::optional<row::Column> ColumnTypes::look_up(const Question& question) const {
  for (const auto& catalog : catalogs_) {
    if (!catalog) continue;
    for (const row::Column& column : catalog->entry(question.first).columns) {
      if (ascii_lower(column.name) == question.second) return column;
    }
  }
  return std::nullopt;
}

std::optional<row::Column> ColumnTypes::find(const std::string& schema, const std::string& table,
                                             std::string_view name) {
  if (databases_.empty()) return std::nullopt;
  const Question question{{schema, table}, ascii_lower(name)};
  const std::scoped_lock lock(mutex_);
  if (const auto known = answers_.find(question); known != answers_.end()) return known->second;
  std::optional<row::Column> column = look_up(question);
  if (answers_.size() < most_answers) answers_.emplace(question, column);
  return column;
}

}  // namespace lockstep::messages
