#include "first_run/keyspace/outline.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "first_run/keyspace/words.h"

namespace lockstep::first_run {

void Outline::infer_references() {
  std::set<std::pair<std::string, std::string>> declared;
  for (const Reference& reference : references) declared.emplace(reference.child, reference.column);
  std::map<std::string, std::string> parents;
  for (const auto& [table, names] : columns) {
    if (std::ranges::count(names, "id") > 0) parents.emplace(stem_of(table), table);
  }
  for (const auto& [table, names] : columns) {
    for (const std::string& column : names) {
      std::vector<std::string> words = words_of(column);
      if (words.size() < 2 || words.back() != "id" || declared.contains({table, column})) continue;
      words.pop_back();
      const std::string name = join(words, "_");
      if (std::ranges::count(names, name + "_type") > 0) {
        references.push_back({table, column, "", "id"});
      } else if (name == "parent" && std::ranges::count(names, "id") > 0) {
        references.push_back({table, column, table, "id"});
      } else if (const auto parent = parents.find(stem_of(name)); parent != parents.end()) {
        references.push_back({table, column, parent->second, "id"});
      }
    }
  }
}

Outline read_outline(mysql::Connection& connection, const std::string& schema) {
  Outline outline;
  try {
    const mysql::Result columns = connection.query(
        fmt::format("SELECT table_name, column_name FROM information_schema.columns"
                    " WHERE table_schema = {} ORDER BY table_name, ordinal_position",
                    connection.quote(schema)));
    for (size_t i = 0; i < columns.rows.size(); ++i) {
      outline.columns[columns.text(i, 0)].push_back(columns.text(i, 1));
    }
    // Of a composite key, the first column. A join on fewer columns only deletes more.
    const mysql::Result keys = connection.query(
        fmt::format("SELECT table_name, column_name, referenced_table_name, referenced_column_name"
                    " FROM information_schema.key_column_usage WHERE table_schema = {0}"
                    " AND referenced_table_schema = {0} AND ordinal_position = 1 ORDER BY 1, 2",
                    connection.quote(schema)));
    for (size_t i = 0; i < keys.rows.size(); ++i) {
      if (!outline.columns.contains(keys.text(i, 2))) continue;
      outline.references.push_back(
          {keys.text(i, 0), keys.text(i, 1), keys.text(i, 2), keys.text(i, 3)});
    }
  } catch (const mysql::SqlError& error) {
    if (error.kind() == Error::Kind::unavailable) throw;
    log::warn("no joins are proposed for {}: {}", printable(schema), error.what());
    return {};
  }
  outline.infer_references();
  return outline;
}

}  // namespace lockstep::first_run
