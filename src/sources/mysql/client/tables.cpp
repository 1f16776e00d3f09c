#include "sources/mysql/client/tables.h"

#include <fmt/core.h>
#include <mysqld_error.h>

#include "base/text.h"

namespace lockstep::mysql {
namespace {

std::vector<std::string> take_columns(SqlTokens& tokens) {
  std::vector<std::string> columns;
  tokens.find("(");
  while (const auto name = tokens.take_name()) {
    columns.push_back(ascii_lower(*name));
    if (!tokens.take(",")) break;
  }
  tokens.take(")");
  return columns;
}

ForeignKey::Action take_action(SqlTokens& tokens) {
  if (tokens.take("cascade")) return ForeignKey::Action::cascade;
  if (tokens.take_any({"set null", "set default"})) return ForeignKey::Action::set_null;
  tokens.take_any({"restrict", "no action"});
  return ForeignKey::Action::none;
}

std::vector<ColumnDefinition> read_columns(Connection& connection, const TableName& name) {
  const Result result = connection.query(
      fmt::format("SELECT column_name, column_type, character_set_name, collation_name,"
                  " COALESCE(generation_expression, '') <> '' FROM information_schema.columns"
                  " WHERE table_schema = {} AND table_name = {} ORDER BY ordinal_position",
                  connection.quote(name.schema), connection.quote(name.table)));
  std::vector<ColumnDefinition> columns;
  columns.reserve(result.rows.size());
  for (size_t i = 0; i < result.rows.size(); ++i) {
    columns.push_back({result.text(i, 0), result.text(i, 1), result.text(i, 2), result.text(i, 3),
                       result.text(i, 4) == "1"});
  }
  return columns;
}

std::string parse_row_end(std::string_view create_table) {
  SqlTokens tokens(create_table);
  if (SqlTokens period = tokens; period.find("period for system_time")) {
    const std::vector<std::string> columns = take_columns(period);
    if (!columns.empty()) return columns.back();
  }
  return tokens.find("with system versioning") ? "row_end" : "";
}

}  // namespace

std::vector<TableName> list_tables(Connection& connection) {
  const Result result = connection.query(
      "SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema NOT IN"
      " ('information_schema', 'performance_schema') AND table_type NOT LIKE '%VIEW'");
  std::vector<TableName> names;
  names.reserve(result.rows.size());
  for (size_t i = 0; i < result.rows.size(); ++i) {
    names.push_back({result.text(i, 0), result.text(i, 1)});
  }
  return names;
}

TableDefinition read_table(Connection& connection, const TableName& name) {
  Result shown;
  try {
    // This comes first because it waits for DDL that is running, and information_schema may not.
    shown = connection.query(fmt::format("SHOW CREATE TABLE {}.{}", quote_identifier(name.schema),
                                         quote_identifier(name.table)));
  } catch (const SqlError& error) {
    if (error.kind() == Error::Kind::unavailable) throw;
    return {.denied = error.code() == ER_TABLEACCESS_DENIED_ERROR};
  }
  if (shown.columns.front() == "View") return {};
  const std::string text = shown.text(0, 1);
  return {read_columns(connection, name), parse_foreign_keys(text, name.schema),
          parse_row_end(text)};
}

std::vector<ForeignKey> parse_foreign_keys(std::string_view create_table, std::string_view schema) {
  std::vector<ForeignKey> keys;
  SqlTokens tokens(create_table);
  while (tokens.find("foreign key")) {
    ForeignKey key{.columns = take_columns(tokens)};
    tokens.find("references");
    key.parent = tokens.take_table(schema).value_or(TableName{});
    key.parent_columns = take_columns(tokens);
    if (tokens.take("on delete")) key.on_delete = take_action(tokens);
    if (tokens.take("on update")) key.on_update = take_action(tokens);
    if (key.on_delete != ForeignKey::Action::none || key.on_update != ForeignKey::Action::none) {
      keys.push_back(std::move(key));
    }
  }
  return keys;
}

std::string grant_statement(Connection& connection, std::string_view privileges,
                            std::string_view object) {
  const std::string account = connection.query("SELECT CURRENT_USER()").text();
  const size_t at = account.rfind('@');
  return fmt::format("GRANT {} ON {} TO {}@{};", privileges, object,
                     connection.quote(account.substr(0, at)),
                     connection.quote(account.substr(at + 1)));
}

}  // namespace lockstep::mysql
