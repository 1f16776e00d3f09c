#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "rules/bound_table.h"
#include "sources/mysql/binlog/handler.h"
#include "sources/mysql/client/cascades.h"
#include "sources/mysql/client/checks.h"

namespace lockstep::stream {

using RuleList = std::vector<rules::RuleIndex>;

/// The rules whose rows change, unlogged, with a table's rows.
struct CascadeRules {
  RuleList on_delete;
  std::map<std::string, RuleList> on_update;  ///< By the table's column, in lower case.
};

/// The rules' tables, and all that cascade into them, as the server has them now. That may be later
/// than the events being read.
class Catalog {
 public:
  struct Entry {
    std::vector<binlog::Column> columns;  ///< Empty if the table is missing or denied.
    std::vector<rules::ColumnFacts> facts;
    std::vector<mysql::ForeignKey> foreign_keys;
    std::string row_end;  ///< As in mysql::TableDefinition.
    bool denied = false;
  };

  /// Reads the tables, and teaches the rules their types. `rules` must outlive it. Without
  /// `reads_binlog` it needs only SELECT, and serves for checks but not for following.
  Catalog(const rules::RuleSet& rules, mysql::Connection& connection, bool reads_binlog = true);

  /// What keeps rules from working, each with its cure.
  [[nodiscard]] std::vector<mysql::Problem> problems(mysql::Connection& connection) const;

  /// Reads these tables again, and warns of rules that no longer fit them.
  void reload(mysql::Connection& connection, const std::vector<mysql::TableName>& names);

  void reload_all(mysql::Connection& connection);

  /// Whether a table has a rule, or cascades into one that has.
  [[nodiscard]] bool follows(const mysql::TableName& name) const;
  [[nodiscard]] std::vector<mysql::TableName> tables_in(const std::string& schema) const;
  [[nodiscard]] const Entry& entry(const mysql::TableName& name) const;
  [[nodiscard]] CascadeRules cascade_rules(const mysql::TableName& name) const;

  /// Whether some tables were read only after the binlog had passed `position`.
  [[nodiscard]] bool is_ahead_of(const binlog::FilePosition& position) const;

 private:
  [[nodiscard]] mysql::TableName key_of(const mysql::TableName& name) const;
  [[nodiscard]] RuleList rules_of(const std::set<mysql::TableName>& tables) const;
  [[nodiscard]] std::vector<rules::Problem> bind(const mysql::TableName& name) const;
  void read(mysql::Connection& connection, const mysql::TableName& name);
  void link(mysql::Connection& connection);

  const rules::RuleSet& rules_;
  const bool reads_binlog_;
  bool folds_names_ = false;
  bool logs_cascades_ = false;
  std::map<mysql::TableName, Entry> entries_;
  mysql::Cascades cascades_;
  binlog::FilePosition read_at_;
};

}  // namespace lockstep::stream
