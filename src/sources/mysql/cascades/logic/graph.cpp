#include "sources/mysql/cascades/logic/graph.h"

#include <algorithm>
#include <utility>

namespace lockstep::cascades {
namespace {

bool holds_field(const Link& link, size_t field) {
  return std::ranges::count(link.columns, field, &Link::Pair::child) > 0;
}

bool tells_field(const Link& link, size_t field) {
  const auto pair = std::ranges::find(link.columns, field, &Link::Pair::child);
  return pair != link.columns.end() && pair->match == Link::Match::exact;
}

// Whether the parent's row says all that matters of a child that `link` changes in this way.
bool parent_suffices(const Graph& graph, const Link& link, Effect effect) {
  if (effect == Effect::none) return true;
  const bool removes = effect == Effect::remove;
  const auto is_changed = [&](size_t field) { return holds_field(link, field); };
  const auto is_told = [&](size_t field) { return tells_field(link, field); };
  const Table& child = graph.tables[link.child];
  const auto serves_rule = [&](const Use& use) {
    return (!removes && std::ranges::none_of(use.watched, is_changed)) ||
           std::ranges::all_of(use.inputs, is_told);
  };
  const auto serves_link = [&](size_t index) {
    const Link& next = graph.links[index];
    const bool fires = removes
                           ? next.on_delete != Effect::none
                           : next.on_update != Effect::none &&
                                 std::ranges::any_of(next.columns, is_changed, &Link::Pair::parent);
    return !fires || std::ranges::all_of(next.columns, is_told, &Link::Pair::parent);
  };
  return std::ranges::all_of(child.uses, serves_rule) &&
         std::ranges::all_of(child.links, serves_link);
}

}  // namespace

std::optional<size_t> Graph::find(const TableName& name) const {
  const auto found = std::ranges::lower_bound(tables, name, {}, &Table::name);
  if (found == tables.end() || found->name != name) return std::nullopt;
  return found - tables.begin();
}

Graph::Reach Graph::reach(size_t table, bool is_delete) const {
  Reach found;
  std::set<std::pair<size_t, bool>> seen;
  for (std::vector pending{std::pair(table, is_delete)}; !pending.empty();) {
    const auto [parent, deleted] = pending.back();
    pending.pop_back();
    for (const size_t index : tables[parent].links) {
      const Link& link = links[index];
      const Effect effect = deleted ? link.on_delete : link.on_update;
      if (effect == Effect::none) continue;
      found.tables.insert(link.child);
      found.needs_lookup |= tables[link.child].looked_up;
      if (effect != Effect::remove) found.updated.insert(link.child);
      const std::pair next(link.child, effect == Effect::remove);
      if (seen.insert(next).second) pending.push_back(next);
    }
  }
  return found;
}

bool Graph::needs_snapshots() const { return std::ranges::any_of(tables, &Table::looked_up); }

std::set<rules::RuleIndex> Graph::swept_rules(bool has_snapshots) const {
  std::set<rules::RuleIndex> swept;
  for (const Link& link : links) {
    const bool is_foreign =
        std::ranges::count(link.columns, Link::Match::foreign, &Link::Pair::match) > 0;
    if (!tables[link.child].looked_up || (has_snapshots && !is_foreign)) continue;
    const auto is_told = [&](size_t field) { return tells_field(link, field); };
    for (const Use& use : tables[link.child].uses) {
      if (!std::ranges::all_of(use.inputs, is_told)) swept.insert(use.rule);
    }
    for (const size_t below : reach(link.child, link.on_delete == Effect::remove).tables) {
      for (const Use& use : tables[below].uses) {
        if (!use.inputs.empty()) swept.insert(use.rule);
      }
    }
  }
  return swept;
}

// It is decided for a whole table: the rows that one link updates may be those that another finds.
void Graph::choose_lookups() {
  for (const Link& link : links) {
    tables[link.child].looked_up |= !parent_suffices(*this, link, link.on_delete) ||
                                    !parent_suffices(*this, link, link.on_update);
  }
}

}  // namespace lockstep::cascades
