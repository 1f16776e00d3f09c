#include "sources/mysql/stream/catalog.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "sources/mysql/binlog/schema.h"
#include "sources/mysql/client/server_state.h"

namespace lockstep::stream {
namespace {

using mysql::TableName;

std::string grant_select(mysql::Connection& connection, const std::string& schema) {
  const bool is_pattern = schema.find_first_of("*?[") != std::string::npos;
  return mysql::grant_statement(connection, "SELECT",
                                is_pattern ? "*.*" : mysql::quote_identifier(schema) + ".*");
}

mysql::Problem missing_table(const rules::RuleSet& rules, rules::RuleIndex rule,
                             mysql::Connection& connection) {
  std::vector<std::string> known;
  for (const TableName& name : mysql::list_tables(connection)) known.push_back(name.text());
  const std::string& wanted = rules.spec(rule).table;
  return {true,
          fmt::format("{}: there is no table {}{}", rules.describe(rule), wanted,
                      did_you_mean(wanted, known)),
          "A view does not count: name the tables under it. If the table exists, run: " +
              grant_select(connection, wanted.substr(0, wanted.find('.')))};
}

}  // namespace

Catalog::Catalog(const rules::RuleSet& rules, mysql::Connection& connection, bool reads_binlog)
    : rules_(rules), reads_binlog_(reads_binlog) {
  mysql::Settings settings = mysql::read_settings(connection);
  folds_names_ = settings["lower_case_table_names"] != "0";
  // From MySQL 9.6 the server cascades by default, not InnoDB, and logs the children's rows.
  logs_cascades_ = settings["innodb_native_foreign_keys"] == "OFF";
  reload_all(connection);
}

void Catalog::reload_all(mysql::Connection& connection) {
  std::set<TableName> names;
  for (const auto& [name, entry] : entries_) names.insert(name);
  for (const TableName& name : mysql::list_tables(connection)) {
    if (follows(name)) names.insert(key_of(name));
  }
  for (const TableName& name : names) {
    read(connection, name);
    std::ignore = bind(name);
  }
  link(connection);
}

std::vector<mysql::Problem> Catalog::problems(mysql::Connection& connection) const {
  std::vector<mysql::Problem> problems;
  std::set<rules::RuleIndex> matched;
  std::set<std::string> schemas;
  for (const auto& [name, entry] : entries_) {
    const RuleList own = rules_.rules_for(name.schema, name.table);
    if (entry.denied) {
      problems.push_back({!own.empty(),
                          fmt::format("the account may not read {}{}", name.text(),
                                      own.empty() ? ", so cascades through it may be missed" : ""),
                          "Run: " + grant_select(connection, name.schema)});
    } else if (entry.columns.empty()) {
      continue;
    }
    matched.insert(own.begin(), own.end());
    schemas.insert(name.schema);
    for (rules::Problem& problem : bind(name)) {
      problems.push_back({problem.fatal, std::move(problem.message)});
    }
  }
  for (const rules::RuleIndex rule : rules_.all_rules()) {
    if (!matched.contains(rule)) problems.push_back(missing_table(rules_, rule, connection));
  }
  if (!reads_binlog_) return problems;
  std::ranges::move(mysql::check_log_filters(connection, schemas), std::back_inserter(problems));
  return problems;
}

void Catalog::reload(mysql::Connection& connection, const std::vector<TableName>& names) {
  // Renaming a table or its column rewrites its children's foreign keys.
  std::set<TableName> stale;
  for (const TableName& name : names) {
    stale.insert(key_of(name));
    stale.merge(cascades_.children(key_of(name)));
  }
  for (const TableName& name : stale) {
    const bool existed = !entry(name).columns.empty();
    read(connection, name);
    if (existed && entry(name).columns.empty()) {
      log::warn("{} is gone or cannot be read; it is followed again if it returns", name.text());
    }
    for (const rules::Problem& problem : bind(name)) {
      if (problem.fatal) log::warn("{}; until then its changes ask for sweeps", problem.message);
    }
  }
  link(connection);
}

void Catalog::read(mysql::Connection& connection, const TableName& name) {
  mysql::TableDefinition definition = mysql::read_table(connection, name);
  Entry entry{.row_end = definition.row_end, .denied = definition.denied};
  for (const mysql::ColumnDefinition& column : definition.columns) {
    entry.columns.push_back(binlog::describe_column(column.name, column.type, column.charset));
    entry.facts.push_back({column.name, column.collation, column.generated});
  }
  if (!logs_cascades_) entry.foreign_keys = std::move(definition.foreign_keys);
  for (mysql::ForeignKey& key : entry.foreign_keys) key.parent = key_of(key.parent);
  entries_[key_of(name)] = std::move(entry);
}

// Walks up from the rules' tables, reads the parents that are new, and forgets all other tables.
void Catalog::link(mysql::Connection& connection) {
  std::set<TableName> needed;
  for (const auto& [name, entry] : entries_) {
    const bool exists = entry.denied || !entry.columns.empty();
    if (exists && !rules_.rules_for(name.schema, name.table).empty()) needed.insert(name);
  }
  mysql::Cascades cascades;
  for (std::vector pending(needed.begin(), needed.end()); !pending.empty();) {
    const TableName child = std::move(pending.back());
    pending.pop_back();
    if (!entries_.contains(child)) read(connection, child);
    for (const mysql::ForeignKey& key : entry(child).foreign_keys) {
      cascades.add(child, key);
      if (needed.insert(key.parent).second) pending.push_back(key.parent);
    }
  }
  std::erase_if(entries_, [&](const auto& item) { return !needed.contains(item.first); });
  cascades_ = std::move(cascades);
  if (reads_binlog_) read_at_ = mysql::read_log_end(connection);
}

std::vector<rules::Problem> Catalog::bind(const TableName& name) const {
  const Entry& known = entry(name);
  if (known.columns.empty()) return {};
  const rules::BoundTable bound(rules_, {name.schema, name.table, known.columns}, known.facts);
  return {bound.problems().begin(), bound.problems().end()};
}

bool Catalog::follows(const TableName& name) const {
  return entries_.contains(key_of(name)) || !rules_.rules_for(name.schema, name.table).empty();
}

std::vector<TableName> Catalog::tables_in(const std::string& schema) const {
  const TableName first = key_of({schema, ""});
  std::vector<TableName> names;
  for (const auto& [name, entry] : entries_) {
    if (name.schema == first.schema) names.push_back(name);
  }
  return names;
}

const Catalog::Entry& Catalog::entry(const TableName& name) const {
  static const Entry missing;
  const auto found = entries_.find(key_of(name));
  return found == entries_.end() ? missing : found->second;
}

CascadeRules Catalog::cascade_rules(const TableName& name) const {
  CascadeRules reached{.on_delete = rules_of(cascades_.after_delete(key_of(name)))};
  for (const auto& [column, tables] : cascades_.after_update(key_of(name))) {
    reached.on_update[column] = rules_of(tables);
  }
  return reached;
}

bool Catalog::is_ahead_of(const binlog::FilePosition& position) const {
  return position == read_at_ || precedes(position, read_at_);
}

TableName Catalog::key_of(const TableName& name) const {
  return folds_names_ ? TableName{ascii_lower(name.schema), ascii_lower(name.table)} : name;
}

RuleList Catalog::rules_of(const std::set<TableName>& tables) const {
  std::set<rules::RuleIndex> found;
  for (const TableName& name : tables) {
    for (const rules::RuleIndex rule : rules_.rules_for(name.schema, name.table))
      found.insert(rule);
  }
  return {found.begin(), found.end()};
}

}  // namespace lockstep::stream
