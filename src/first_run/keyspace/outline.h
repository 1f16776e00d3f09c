#pragma once

#include <map>
#include <string>
#include <vector>

#include "sources/mysql/client/connection.h"

namespace lockstep::first_run {

/// A column that holds another row's key.
struct Reference {
  std::string child;
  std::string column;
  std::string parent;  ///< Empty if a column beside it names the table, as commentable_type does.
  std::string parent_column;
};

/// The tables of one schema, and how they seem to be linked.
struct Outline {
  std::map<std::string, std::vector<std::string>> columns;  ///< By table.
  std::vector<Reference> references;

  /// Adds a reference for each column such as user_id that has none and names a table.
  void infer_references();
};

/// In two queries. It is empty if the server takes too long.
Outline read_outline(mysql::Connection& connection, const std::string& schema);

}  // namespace lockstep::first_run
