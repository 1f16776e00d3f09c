#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/pacer.h"
#include "first_run/keyspace/words.h"
#include "row/column_text.h"
#include "sources/mysql/client/tables.h"

namespace lockstep::first_run {

/// A table, or the shards of one.
struct Table {
  std::string pattern;  ///< As a rule spells it.
  std::string stem;     ///< Of its name, without a shard's number or a prefix such as "t_".
  std::vector<mysql::TableName> members;
};

struct Column {
  std::string name;
  row::TextKind kind = row::TextKind::text;
  bool ignores_case = false;
  bool indexed = false;  ///< An index starts with it.
};

struct TableDetails {
  std::vector<Column> columns;                        ///< Those that can be in a key.
  std::vector<std::vector<std::string>> unique_keys;  ///< The primary key first.
};

/// The application's tables, read as they are asked for. It only reads, by index, and at a pace.
class Schema {
 public:
  /// `connection` must outlive it. With a name in `only`, other schemas are left out.
  Schema(mysql::Connection& connection, const std::string& only);

  [[nodiscard]] const std::vector<Table>& tables() const { return tables_; }
  [[nodiscard]] const Stems& stems() const { return stems_; }
  const TableDetails& details(const Table& table);

  /// How many of `values` some row has in `column`. Nothing if that cannot be told cheaply.
  std::optional<size_t> count_present(const Table& table, const Column& column,
                                      std::span<const std::string> values);

 private:
  void read_indexes(const mysql::TableName& name, TableDetails& details);
  bool may_look_up();

  mysql::Connection& connection_;
  std::vector<Table> tables_;
  Stems stems_;
  std::map<std::string, TableDetails> details_;
  Pacer pacer_;
  size_t lookups_ = 0;
};

}  // namespace lockstep::first_run
