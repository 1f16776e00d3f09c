#include "audit/removal_check.h"

#include <numeric>
#include <set>

#include "base/log.h"
#include "rules/filter.h"
#include "sources/mysql/cascades/build_graph.h"
#include "sources/mysql/cascades/select_rows.h"
#include "values/loader.h"

namespace lockstep::audit {
namespace {

// Between queries, so that a scan's thin pages gather.
constexpr Duration rest_after_query = 50ms;
// A locked table or a dead server must not cost each batch a timeout.
constexpr Duration rest_after_failed_query = 1min;

/// The primary keys that the keys give away.
std::vector<cascades::Image> rows_named_by(const lane::Comparison& keys,
                                           const change::Removal& removal) {
  std::vector<cascades::Image> rows;
  for (const std::string& name : keys.names) {
    const rules::NamedValues values = keys.pattern->values_in(name).value_or(rules::NamedValues());
    cascades::Image row;
    for (const std::string& column : removal.primary_key) {
      const auto found = std::ranges::find(
          values, column, [](const auto& value) { return rules::folded(value.first); });
      if (found == values.end() || !found->second) break;
      row.push_back({cascades::Value::State::text, *found->second});
    }
    if (row.size() == removal.primary_key.size()) rows.push_back(std::move(row));
  }
  return rows;
}

std::vector<mysql::Row> read_existing(mysql::Connection& connection, const change::Removal& removal,
                                      const std::vector<cascades::Image>& wanted) {
  cascades::Table table{{removal.schema, removal.table}};
  const mysql::TableDefinition definition = mysql::read_table(connection, table.name);
  if (definition.primary_key != removal.primary_key) return {};
  for (const std::string& name : removal.primary_key) {
    const auto column = std::ranges::find(definition.columns, name,
                                          [](const auto& one) { return rules::folded(one.name); });
    if (column == definition.columns.end()) return {};
    const auto form = cascades::form_of(row::describe_column(name, column->type, column->charset));
    table.fields.push_back({.column = name, .form = form});
  }
  std::vector<size_t> all(table.fields.size());
  std::iota(all.begin(), all.end(), 0);
  return connection.query(cascades::select_rows(table, all, wanted, wanted.size())).rows;
}

// The keys are spelled anew from the rows: the server also finds 'ann' for a key of 'Ann', and a
// template with further columns then gives no key at all.
std::vector<bool> match(const rules::RuleSet& rules, const lane::Comparison& keys,
                        const change::Removal& removal, const std::vector<mysql::Row>& rows) {
  rules::KeyBatch spelled;
  for (const mysql::Row& row : rows) {
    rules::NamedValues values{{"@schema", removal.schema}, {"@table", removal.table}};
    for (size_t i = 0; i < row.size(); ++i) values[removal.primary_key[i]] = row[i];
    rules.add_keys(keys.rule, values, spelled);
  }
  std::set<std::string_view> live;
  for (size_t i = 0; i < spelled.size(); ++i) live.insert(spelled[i].name);
  std::vector<bool> is_right;
  is_right.reserve(keys.names.size());
  for (const std::string& name : keys.names) is_right.push_back(live.contains(name));
  return is_right;
}

}  // namespace

void RemovalCheck::run(const std::stop_token& stop) {
  std::optional<values::Loader> loader;
  TimePoint rests_until;
  while (const auto entry = waiting_.take(stop)) {
    const auto& [keys, answer] = *entry;
    const change::Removal& removal = keys.removal.value();
    const std::vector<cascades::Image> wanted = rows_named_by(keys, removal);
    const bool asks = !wanted.empty() && Clock::now() >= rests_until;
    std::vector<mysql::Row> rows;
    try {
      if (!loader) loader.emplace(primary_, stop);
      if (asks) rows = read_existing(loader->connection(), removal, wanted);
    } catch (const Error& error) {
      if (stop.stop_requested()) return;
      log::warn("the sweep cannot look for the keys' rows, and deletes them all: {}", error.what());
      rests_until = Clock::now() + rest_after_failed_query;
      loader.reset();
    }
    answer(match(rules_, keys, removal, rows));
    if (asks) sleep_for(rest_after_query, stop);
  }
}

}  // namespace lockstep::audit
