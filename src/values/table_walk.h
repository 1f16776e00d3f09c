#pragma once

#include <string>
#include <vector>

#include "sources/mysql/client/sql_tokens.h"
#include "values/loader.h"

namespace lockstep::values {

/// Reads a table in the order of its primary key, a page at a time, and yields the rule's keys. No
/// snapshot or lock is held between pages.
class TableWalk {
 public:
  /// Throws Error (invalid) if the table has no primary key, nor a unique one without NULLs.
  TableWalk(const ValueRule& value, mysql::TableName table, mysql::Connection& connection);

  /// The server's guess.
  [[nodiscard]] uint64_t estimated_rows() const { return estimated_rows_; }
  /// Whether two rows may have the same key.
  [[nodiscard]] bool repeats_keys() const { return repeats_keys_; }

  /// One line of text that tells the table, its order and the last row read.
  [[nodiscard]] std::string place() const;
  /// Goes on after `place`. Returns false if that is not of this table and order.
  bool resume(std::string_view place);

  /// Adds the keys of up to `count` more rows. Returns how many rows that was; none at the end.
  size_t advance(mysql::Connection& connection, size_t count, const rules::RuleSet& rules,
                 rules::KeyBatch& keys);

 private:
  [[nodiscard]] std::string heading() const;
  void add_keys(const mysql::Result& page, const rules::RuleSet& rules,
                rules::KeyBatch& keys) const;

  const ValueRule& value_;
  mysql::TableName table_;
  std::vector<std::string> order_;  // Quoted columns.
  std::vector<bool> is_integer_;    // For each of them.
  std::string select_;              // The order's columns, then the rule's inputs.
  uint64_t estimated_rows_ = 0;
  bool repeats_keys_ = false;
  mysql::Row last_;
};

}  // namespace lockstep::values
