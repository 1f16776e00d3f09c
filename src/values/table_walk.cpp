#include "values/table_walk.h"

#include <algorithm>
#include <map>

#include "base/errors.h"
#include "base/text.h"
#include "rules/rule.h"
#include "values/context.h"

namespace lockstep::values {
namespace {

struct KeyColumn {
  std::string name;
  std::string type;
};

std::string is_table(const mysql::TableName& table, const mysql::Connection& connection) {
  return fmt::format("table_schema = {} AND table_name = {}", connection.quote(table.schema),
                     connection.quote(table.table));
}

// The servers mark as PRI the columns of the index that stands in for a missing primary key, too.
std::vector<KeyColumn> read_primary_key(const mysql::TableName& table,
                                        mysql::Connection& connection) {
  const std::string where = is_table(table, connection);
  std::map<std::string, std::string> types;
  const mysql::Result columns = connection.query(
      "SELECT column_name, data_type FROM information_schema.columns WHERE column_key = 'PRI' "
      "AND " +
      where);
  for (size_t i = 0; i < columns.rows.size(); ++i) types[columns.text(i, 0)] = columns.text(i, 1);

  std::map<std::string, std::vector<KeyColumn>> indexes;
  const mysql::Result parts = connection.query(
      "SELECT index_name, column_name FROM information_schema.statistics WHERE non_unique = 0 "
      "AND " +
      where + " ORDER BY seq_in_index");
  for (size_t i = 0; i < parts.rows.size(); ++i) {
    const auto type = types.find(parts.text(i, 1));
    indexes[parts.text(i, 0)].push_back(
        {parts.text(i, 1), type == types.end() ? "" : type->second});
  }
  if (indexes.contains("PRIMARY")) return indexes["PRIMARY"];
  for (const auto& [name, index] : indexes) {
    if (std::ranges::count(index, "", &KeyColumn::type) == 0) return index;
  }
  throw invalid("{} has no primary key, so it cannot be read in pages: add one", table.text());
}

}  // namespace

TableWalk::TableWalk(const ValueRule& value, mysql::TableName table, mysql::Connection& connection)
    : value_(value), table_(std::move(table)) {
  const std::vector<rules::Input>& inputs = value.rule().inputs;
  std::vector<std::string> columns;
  for (const auto& [name, type] : read_primary_key(table_, connection)) {
    // These sort by their numbers, so the walk must compare them as numbers too.
    const bool numbered = type == "enum" || type == "set" || type == "bit";
    order_.push_back(mysql::quote_identifier(name));
    is_integer_.push_back(numbered || type == "year" || type.ends_with("int"));
    // A FLOAT's own text is rounded, and a DOUBLE's is not.
    columns.push_back(order_.back() + (numbered ? " + 0" : type == "float" ? " + 0e0" : ""));
    const std::string lower = ascii_lower(name);
    repeats_keys_ = repeats_keys_ || std::ranges::none_of(inputs, [&](const rules::Input& input) {
                      return ascii_lower(input.column) == lower;
                    });
  }
  for (const rules::Input& input : inputs) {
    using enum rules::Input::Kind;
    columns.push_back(input.kind == column
                          ? mysql::quote_identifier(input.column)
                          : connection.quote(input.kind == schema ? table_.schema : table_.table));
  }
  select_ = fmt::format("SELECT {} FROM {}", join(columns, ", "), quoted(table_));
  const mysql::Result size =
      connection.query("SELECT MAX(table_rows) FROM information_schema.tables WHERE " +
                       is_table(table_, connection));
  estimated_rows_ = parse_number<uint64_t>(size.text()).value_or(0);
}

std::string TableWalk::heading() const {
  return fmt::format("walk/1 {}", to_hex(quoted(table_) + join(order_, ",")));
}

std::string TableWalk::place() const {
  std::string text = heading();
  for (const mysql::Value& value : last_) text += " " + to_hex(value.value_or(""));
  return text;
}

bool TableWalk::resume(std::string_view place) {
  const std::string start = heading() + " ";
  if (!place.starts_with(start)) return false;
  mysql::Row last;
  for (const std::string_view digits : split(place.substr(start.size()), ' ')) {
    last.push_back(rules::from_hex(digits));
    if (!last.back()) return false;
  }
  if (last.size() != order_.size()) return false;
  last_ = std::move(last);
  return true;
}

size_t TableWalk::advance(mysql::Connection& connection, size_t count, const rules::RuleSet& rules,
                          rules::KeyBatch& keys) {
  // a > ? OR a = ? AND b > ?, since MariaDB uses no index for (a, b) > (?, ?).
  std::string where;
  std::vector<mysql::Parameter> parameters;
  for (size_t larger = 0; larger < last_.size(); ++larger) {
    where += larger == 0 ? " WHERE " : " OR ";
    for (size_t i = 0; i <= larger; ++i) {
      where += order_[i] + (i < larger ? " = ? AND " : " > ?");
      parameters.push_back(as_parameter(last_[i], is_integer_[i]));
    }
  }
  const mysql::Result page = connection.execute(
      fmt::format("{}{} ORDER BY {} LIMIT {}", select_, where, join(order_, ", "), count),
      parameters);
  if (page.rows.empty()) return 0;
  add_keys(page, rules, keys);
  const auto reached = std::span(page.rows.back()).first(order_.size());
  if (page.rows.size() == count && std::ranges::equal(reached, last_)) {
    throw invalid("{} cannot be read in pages: its primary key does not compare as it sorts",
                  table_.text());
  }
  const bool moved = !std::ranges::equal(reached, last_);
  last_.assign(reached.begin(), reached.end());
  return moved ? page.rows.size() : 0;
}

void TableWalk::add_keys(const mysql::Result& page, const rules::RuleSet& rules,
                         rules::KeyBatch& keys) const {
  rules::KeyWriter writer(rules);
  std::vector<std::string> texts(value_.rule().inputs.size());
  std::vector<rules::Value> values(texts.size());
  for (const mysql::Row& row : page.rows) {
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t column = order_.size() + i;
      texts[i] = row[column] ? plain_text(page.kinds[column], *row[column]) : "";
      values[i] = {row[column] ? rules::Value::State::text : rules::Value::State::null, texts[i]};
    }
    writer.write(value_.spec().rule, values, keys);
  }
}

}  // namespace lockstep::values
