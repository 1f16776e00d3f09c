#include "sources/mysql/client/cascades.h"

#include <algorithm>

namespace lockstep::mysql {

using Action = ForeignKey::Action;

void Cascades::add(const TableName& child, const ForeignKey& key) {
  edges_[key.parent].push_back({child, key});
}

const std::vector<Cascades::Edge>& Cascades::edges_from(const TableName& parent) const {
  static const std::vector<Edge> none;
  const auto found = edges_.find(parent);
  return found == edges_.end() ? none : found->second;
}

std::vector<Cascades::Change> Cascades::effects_of(const Change& change) const {
  const auto& [table, column] = change;
  const bool deleted = column.empty();
  std::vector<Change> effects;
  for (const auto& [child, key] : edges_from(table)) {
    if (!deleted && std::ranges::count(key.parent_columns, column) == 0) continue;
    const Action action = deleted ? key.on_delete : key.on_update;
    if (deleted && action == Action::cascade) {
      effects.emplace_back(child, "");
    } else if (action != Action::none) {
      for (const std::string& updated : key.columns) effects.emplace_back(child, updated);
    }
  }
  return effects;
}

std::set<TableName> Cascades::reached_by(const Change& change) const {
  std::set<TableName> reached;
  std::set<Change> seen;
  std::vector<Change> pending{change};
  while (!pending.empty()) {
    const std::vector<Change> effects = effects_of(pending.back());
    pending.pop_back();
    for (const Change& effect : effects) {
      reached.insert(effect.first);
      if (seen.insert(effect).second) pending.push_back(effect);
    }
  }
  return reached;
}

std::set<TableName> Cascades::after_delete(const TableName& parent) const {
  return reached_by({parent, ""});
}

std::map<std::string, std::set<TableName>> Cascades::after_update(const TableName& parent) const {
  std::map<std::string, std::set<TableName>> reached;
  for (const Edge& edge : edges_from(parent)) {
    if (edge.key.on_update == Action::none) continue;
    for (const std::string& column : edge.key.parent_columns) {
      if (!reached.contains(column)) reached[column] = reached_by({parent, column});
    }
  }
  return reached;
}

std::set<TableName> Cascades::children(const TableName& parent) const {
  std::set<TableName> tables;
  for (const Edge& edge : edges_from(parent)) tables.insert(edge.child);
  return tables;
}

std::set<TableName> Cascades::tables() const {
  std::set<TableName> all;
  for (const auto& [parent, edges] : edges_) {
    all.insert(parent);
    all.merge(children(parent));
  }
  return all;
}

}  // namespace lockstep::mysql
