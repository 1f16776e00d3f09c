#pragma once

#include <map>
#include <memory>
#include <stop_token>
#include <vector>

#include "redis/client.h"
#include "sources/mysql/client/sql_tokens.h"
#include "values/value_rule.h"

namespace lockstep::values {

/// The rules and the Redis that all work in this folder shares. Safe from many threads.
class Context {
 public:
  /// Does not wait for any server.
  explicit Context(Setup setup);

  [[nodiscard]] const Setup& setup() const { return setup_; }
  [[nodiscard]] const rules::RuleSet& rules() const { return *setup_.rules; }
  [[nodiscard]] const std::vector<ValueRule>& values() const { return values_; }

  [[nodiscard]] redis::Client& redis() const { return redis(setup_.redis.database); }
  /// For the config's database, or a rule's.
  [[nodiscard]] redis::Client& redis(unsigned database) const { return *clients_.at(database); }
  [[nodiscard]] std::vector<unsigned> databases() const;

  /// Whether a key is protected, or one of lockstep's own.
  [[nodiscard]] bool is_off_limits(std::string_view key) const;

  /// Reads the rules' tables, without which their patterns match nothing. A running daemon has done
  /// so already. Throws Error, also for a rule that does not fit its table.
  void learn_tables(const std::stop_token& stop) const;

 private:
  Setup setup_;
  std::vector<ValueRule> values_;
  std::map<unsigned, std::unique_ptr<redis::Client>> clients_;
};

/// The tables that a rule follows now, by name. Throws Error (invalid) if there is none.
std::vector<mysql::TableName> tables_of(const ValueRule& value, mysql::Connection& connection);

/// "`schema`.`table`"
std::string quoted(const mysql::TableName& table);

/// Runs commands, and throws the first failure.
std::vector<redis::Reply> run_checked(redis::Client& client,
                                      const std::vector<redis::Command>& commands);

/// Deletes keys and fields, but for those that are off limits. Throws Error.
void erase(const Context& context, const rules::KeyBatch& keys);

}  // namespace lockstep::values
