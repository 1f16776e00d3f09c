#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sources/mysql/client/tables.h"

namespace lockstep::mysql {

/// Which tables a change reaches through foreign keys, directly or through other tables.
class Cascades {
 public:
  void add(const TableName& child, const ForeignKey& key);

  [[nodiscard]] std::set<TableName> after_delete(const TableName& parent) const;

  /// For each column of `parent` whose change cascades, by its name in lower case.
  [[nodiscard]] std::map<std::string, std::set<TableName>> after_update(
      const TableName& parent) const;

  /// The tables whose foreign keys name `parent`.
  [[nodiscard]] std::set<TableName> children(const TableName& parent) const;

  /// Every parent and every child.
  [[nodiscard]] std::set<TableName> tables() const;

 private:
  struct Edge {
    TableName child;
    ForeignKey key;
  };
  /// A table and its updated column, or "" for a delete.
  using Change = std::pair<TableName, std::string>;

  [[nodiscard]] const std::vector<Edge>& edges_from(const TableName& parent) const;
  [[nodiscard]] std::vector<Change> effects_of(const Change& change) const;
  [[nodiscard]] std::set<TableName> reached_by(const Change& change) const;

  std::map<TableName, std::vector<Edge>> edges_;  // By parent.
};

}  // namespace lockstep::mysql
