#include "values/context.h"

#include <algorithm>

#include "base/errors.h"
#include "redis/erase.h"
#include "rules/rule.h"
#include "sources/mysql/client/tables.h"
#include "sources/mysql/stream/catalog.h"

namespace lockstep::values {

Context::Context(Setup setup) : setup_(std::move(setup)) {
  for (const ValueSpec& spec : setup_.values.specs) values_.emplace_back(rules(), spec);
  clients_[setup_.redis.database];
  for (const rules::Pattern& pattern : rules().patterns()) clients_[pattern.database];
  for (auto& [database, client] : clients_) {
    redis::Options options = setup_.redis;
    options.database = database;
    client = std::make_unique<redis::Client>(std::move(options));
  }
}

std::vector<unsigned> Context::databases() const {
  std::vector<unsigned> numbers;
  numbers.reserve(clients_.size());
  for (const auto& client : clients_) numbers.push_back(client.first);
  return numbers;
}

bool Context::is_off_limits(std::string_view key) const {
  return key.starts_with(setup_.sync.prefix) || rules().is_protected(key);
}

void Context::learn_tables(const std::stop_token& stop) const {
  mysql::Connection connection(setup_.mysql, stop);
  const stream::Catalog catalog(rules(), connection);
  for (const mysql::Problem& problem : catalog.problems(connection)) {
    if (problem.fatal) throw invalid("{}", problem.text());
  }
}

std::vector<mysql::TableName> tables_of(const ValueRule& value, mysql::Connection& connection) {
  std::vector<mysql::TableName> tables = mysql::list_tables(connection);
  std::erase_if(tables, [&](const mysql::TableName& name) {
    return !value.rule().table.matches(name.schema, name.table);
  });
  if (tables.empty()) {
    throw invalid("there is no table {}, or the account may not read it", value.rule().spec.table);
  }
  std::ranges::sort(tables);
  return tables;
}

std::string quoted(const mysql::TableName& table) {
  return mysql::quote_identifier(table.schema) + "." + mysql::quote_identifier(table.table);
}

std::vector<redis::Reply> run_checked(redis::Client& client,
                                      const std::vector<redis::Command>& commands) {
  std::vector<redis::Reply> replies = client.run_all(commands);
  for (const redis::Reply& reply : replies) reply.check();
  return replies;
}

void erase(const Context& context, const rules::KeyBatch& keys) {
  std::vector<rules::Key> allowed;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!context.is_off_limits(keys[i].name)) allowed.push_back(keys[i]);
  }
  for (const std::optional<Error>& failure : redis::erase<rules::Key>(context.redis(), allowed)) {
    if (failure) throw Error(*failure);
  }
}

}  // namespace lockstep::values
