#pragma once

#include <map>
#include <span>

#include "rules/bound_table.h"
#include "sources/mysql/cascades/logic/graph.h"
#include "sources/mysql/client/tables.h"

namespace lockstep::cascades {

struct Definition {
  std::span<const row::Column> columns;  ///< Empty if the table cannot be read.
  std::span<const rules::ColumnFacts> facts;
  std::span<const mysql::ForeignKey> foreign_keys;
  std::span<const std::string> primary_key;
};

/// `definitions` has both tables of each foreign key. No I/O.
Graph build_graph(const rules::RuleSet& rules, const std::map<TableName, Definition>& definitions);

Field::Form form_of(const row::Column& column);

}  // namespace lockstep::cascades
