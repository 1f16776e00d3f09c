#include "first_run/keyspace/schema.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "row/column.h"
#include "rules/glob.h"

namespace lockstep::first_run {
namespace {

constexpr double lookups_per_second = 100;
constexpr size_t max_lookups = 1000;
constexpr size_t max_shards_asked = 8;

std::string without_number(const std::string& name) {
  return name.substr(0, name.find_last_not_of("0123456789") + 1);
}

std::string spell_part(const std::string& name, bool is_sharded) {
  if (is_sharded && without_number(name) != name) {
    return rules::escape_glob(without_number(name)) + "[0-9]*";
  }
  const bool is_plain = name.find_first_of(".*?[]\\ ") == std::string::npos;
  return is_plain ? name : "`" + name + "`";
}

std::string spell(const mysql::TableName& name, bool is_sharded) {
  return spell_part(name.schema, is_sharded) + "." + spell_part(name.table, is_sharded);
}

std::string stem_of_table(const std::string& name, bool is_sharded) {
  std::vector<std::string> words = words_of(is_sharded ? without_number(name) : name);
  if (words.size() > 1 && (words[0] == "t" || words[0] == "tb" || words[0] == "tbl")) {
    words.erase(words.begin());
  }
  return stem_of(join(words, ""));
}

}  // namespace

Schema::Schema(mysql::Connection& connection, const std::string& only)
    : connection_(connection), pacer_(lookups_per_second) {
  // An index may be one that the server ignores, and a lookup then reads the table.
  connection.query("SET SESSION " + connection.time_limit(5s));
  std::map<std::string, std::set<mysql::TableName>> groups;
  for (const mysql::TableName& name : mysql::list_tables(connection)) {
    const bool is_system = name.schema == "mysql" || name.schema == "sys";
    if (only.empty() ? !is_system : name.schema == only) groups[spell(name, true)].insert(name);
  }
  for (const auto& [pattern, names] : groups) {
    const bool is_sharded = names.size() > 1;
    tables_.push_back({spell(*names.begin(), is_sharded),
                       stem_of_table(names.begin()->table, is_sharded),
                       {names.begin(), names.end()}});
    stems_.insert(tables_.back().stem);
  }
}

const TableDetails& Schema::details(const Table& table) {
  const auto [entry, is_new] = details_.try_emplace(table.pattern);
  TableDetails& details = entry->second;
  if (!is_new) return details;
  const mysql::TableName& name = table.members.front();
  for (const mysql::ColumnDefinition& read : mysql::read_table(connection_, name).columns) {
    const row::Column column = row::describe_column(read.name, read.type, read.charset);
    if (!row::why_no_text(column).empty()) continue;
    details.columns.push_back({read.name, row::text_kind(column), read.collation.ends_with("_ci")});
  }
  read_indexes(name, details);
  return details;
}

void Schema::read_indexes(const mysql::TableName& name, TableDetails& details) {
  const mysql::Result parts = connection_.query(fmt::format(
      "SELECT column_name, seq_in_index, non_unique FROM information_schema.statistics"
      " WHERE table_schema = {} AND table_name = {} AND index_type IN ('BTREE', 'LSMTREE')"
      " ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index",
      connection_.quote(name.schema), connection_.quote(name.table)));
  for (size_t i = 0; i < parts.rows.size(); ++i) {
    const bool leads = parts.text(i, 1) == "1";
    const auto column = std::ranges::find(details.columns, parts.text(i, 0), &Column::name);
    if (leads && column != details.columns.end()) column->indexed = true;
    if (parts.text(i, 2) != "0") continue;
    if (leads || details.unique_keys.empty()) details.unique_keys.emplace_back();
    details.unique_keys.back().push_back(parts.text(i, 0));
  }
}

bool Schema::may_look_up() {
  if (++lookups_ > max_lookups) return false;
  std::this_thread::sleep_until(pacer_.book(1, Clock::now()));
  return true;
}

std::optional<size_t> Schema::count_present(const Table& table, const Column& column,
                                            std::span<const std::string> values) {
  if (!column.indexed || values.empty()) return std::nullopt;
  std::set<size_t> present;
  const size_t asked = std::min(table.members.size(), max_shards_asked);
  for (const mysql::TableName& name : std::span(table.members).first(asked)) {
    if (!may_look_up()) return std::nullopt;
    std::vector<std::string> tests;
    // In hex, a key's bytes cannot be taken for SQL.
    for (const std::string& value : values) {
      tests.push_back(fmt::format(
          "EXISTS(SELECT 1 FROM {}.{} WHERE {} = {} x'{}')", mysql::quote_identifier(name.schema),
          mysql::quote_identifier(name.table), mysql::quote_identifier(column.name),
          column.kind == row::TextKind::bytes ? "_binary" : "_utf8mb4", to_hex(value)));
    }
    try {
      const mysql::Result found = connection_.query("SELECT " + join(tests, ", "));
      for (size_t i = 0; i < values.size(); ++i) {
        if (found.text(0, i) == "1") present.insert(i);
      }
    } catch (const mysql::SqlError& error) {
      if (error.kind() == Error::Kind::unavailable) throw;
      return std::nullopt;  // Too slow, or a value that the column's character set lacks.
    }
    if (present.size() == values.size()) return present.size();
  }
  return asked == table.members.size() ? std::optional(present.size()) : std::nullopt;
}

}  // namespace lockstep::first_run
