#include "query/plan.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "query/graph.h"
#include "query/syntax.h"

namespace lockstep::query {
namespace {

constexpr size_t max_paths = 16;

using Columns = std::vector<const Column*>;
using Path = std::vector<const Graph::Target*>;  // Its last is the root.

Columns side_of(const Graph::Target& link, const Column* Graph::Pair::* side) {
  Columns columns;
  columns.reserve(link.pairs.size());
  for (const Graph::Pair& pair : link.pairs) columns.push_back(pair.*side);
  return columns;
}

std::vector<Column> copies_of(const Columns& columns) {
  std::vector<Column> copies;
  copies.reserve(columns.size());
  for (const Column* column : columns) copies.push_back(*column);
  return copies;
}

bool includes(const Columns& columns, const std::string& name) {
  return std::ranges::any_of(columns, [&](const Column* column) { return column->name == name; });
}

bool picks_one_row(const Definition& table, const Columns& columns) {
  std::set<std::string> names;
  for (const Column* column : columns) names.insert(column->name);
  return table.is_unique(names);
}

// An index serves if it starts with a compared column, perhaps after some that filters fix.
bool has_index(const Graph::Node& node, const Graph::Target& link) {
  Columns by;
  for (const Graph::Pair& pair : link.pairs) {
    if (can_seek(*pair.to, *pair.from)) by.push_back(pair.to);
  }
  const auto is_fixed = [&](const std::string& name) {
    return !includes(by, name) && std::ranges::any_of(node.filters, [&](const Filter& filter) {
      return filter.column.name == name;
    });
  };
  return std::ranges::any_of(node.table->indexes, [&](const Index& index) {
    const auto first = std::ranges::find_if_not(index.columns, is_fixed);
    return first != index.columns.end() && includes(by, *first);
  });
}

class Planner {
 public:
  Planner(std::string_view sql, const Subject& subject, Graph graph)
      : sql_(sql), subject_(subject), graph_(std::move(graph)), paths_(graph_.nodes.size()) {
    for (const std::string& name : subject.key_columns) {
      key_.push_back(subject.table.find(name));
      if (key_.back() == nullptr) {
        throw invalid("{} has no column {}", subject.table.name.text(), printable(name));
      }
    }
    for (Graph::Node& node : graph_.nodes) {
      if (node.weighs_all_rows) node.filters.clear();
    }
  }

  Plan plan() {
    grow_tree();
    Plan watches;
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      const Graph::Node& node = graph_.nodes[i];
      if (i == 0 && node.read.empty()) continue;  // The rule sees its own rows come and go.
      Watch watch{node.table->name,    watched_columns(node),
                  node.filters,        routes_of(i),
                  is_read_whole(node), copies_of({node.read.begin(), node.read.end()})};
      if (subject_.sees_every_update && node.table == &subject_.table) {
        std::erase_if(watch.routes, [&](const Route& route) {
          return !route.lookup && route.values == copies_of(key_);
        });
      }
      if (!watch.routes.empty()) watches.push_back(std::move(watch));
    }
    return watches;
  }

 private:
  // Row images need not show a generated column's change, but they show that of its sources.
  static std::vector<Column> watched_columns(const Graph::Node& node) {
    if (std::ranges::any_of(node.read, &Column::generated)) return node.table->columns;
    // Only the number of its rows matters, but a watch of no column would take every update.
    if (node.read.empty()) return {node.table->columns.front()};
    return copies_of({node.read.begin(), node.read.end()});
  }

  static bool is_read_whole(const Graph::Node& node) {
    return node.under_star && std::ranges::all_of(node.table->columns, [&](const Column& column) {
             return column.invisible || node.read.contains(&column);
           });
  }

  // A guess at how many rows a link finds. A tenant's id alone finds too many.
  [[nodiscard]] size_t cost_of(const Graph::Target& link) const {
    const Columns to = side_of(link, &Graph::Pair::to);
    if (picks_one_row(*graph_.nodes[link.node].table, to)) return 1;
    if (link.node != 0) return 10;
    const auto is_given = [&](const Column* column) { return includes(to, column->name); };
    return std::ranges::all_of(key_, is_given) ? 1 : 1000;
  }

  // Dijkstra's algorithm, from the root.
  void grow_tree() {
    std::vector<size_t> costs(graph_.nodes.size());
    paths_[0] = {{}};
    for (;;) {
      const Graph::Edge* best = nullptr;
      size_t least = SIZE_MAX;
      for (const Graph::Edge& edge : graph_.edges) {
        if (!paths_[edge.from].empty() || graph_.nodes[edge.from].weighs_all_rows) continue;
        size_t cost = 0;
        size_t paths = 0;
        for (const Graph::Target& target : edge.targets) {
          cost = std::max(cost, costs[target.node] + cost_of(target));
          paths += paths_[target.node].empty() ? max_paths + 1 : paths_[target.node].size();
        }
        if (paths > max_paths || cost >= least) continue;
        best = &edge;
        least = cost;
      }
      if (best == nullptr) return;
      costs[best->from] = least;
      for (const Graph::Target& target : best->targets) {
        for (const Path& rest : paths_[target.node]) {
          Path& path = paths_[best->from].emplace_back(1, &target);
          std::ranges::copy(rest, std::back_inserter(path));
        }
      }
    }
  }

  [[nodiscard]] std::vector<Route> routes_of(size_t node) const {
    if (key_.empty()) return {Route()};
    if (paths_[node].empty()) refuse(node);
    std::vector<Route> routes;
    for (const Path& path : paths_[node]) {
      routes.push_back(route_along(node, path, false));
      // A key such as "by:ann" can be cached while the rule's table has no row for it.
      if (!path.empty() && !carry(node, path, path.size(), key_, false) &&
          carry(node, path, path.size(), key_, true)) {
        routes.push_back(route_along(node, path, true));
      }
    }
    return routes;
  }

  /// The columns one level down the path that spell `wanted`, if all are at hand there. Level 0 is
  /// the changed row.
  [[nodiscard]] std::optional<Columns> carry(size_t start, const Path& path, size_t level,
                                             const Columns& wanted, bool any_spelling) const {
    const Graph::Target& link = *path[level - 1];
    const Definition* below = graph_.nodes[level == 1 ? start : path[level - 2]->node].table;
    // A row of the rule's table that is found by a unique key is the rule's row itself.
    const bool is_same_row =
        link.node == 0 && below == &subject_.table &&
        std::ranges::all_of(link.pairs,
                            [](const Graph::Pair& pair) { return pair.from == pair.to; }) &&
        picks_one_row(*below, side_of(link, &Graph::Pair::to));
    if (is_same_row) return wanted;
    Columns carried;
    for (const Column* column : wanted) {
      const auto pair = std::ranges::find(link.pairs, column, &Graph::Pair::to);
      if (pair == link.pairs.end()) return std::nullopt;
      // Any text in place of a number could spell a key that is not the rule's.
      const bool takes_any = any_spelling && link.node == 0 && domain_of(*column) == Domain::text;
      if (!takes_any && !spell_alike(*pair->from, *column)) return std::nullopt;
      carried.push_back(pair->from);
    }
    return carried;
  }

  // Tables at either end of the path are passed over while their values are at hand. That drops
  // conditions, so it can only find more keys.
  [[nodiscard]] Route route_along(size_t start, const Path& path, bool any_spelling) const {
    Columns result = key_;
    size_t last = path.size();
    for (; last > 0; --last) {
      std::optional<Columns> carried = carry(start, path, last, result, any_spelling);
      if (!carried) break;
      result = std::move(*carried);
    }
    if (last == 0) return {copies_of(result)};

    size_t first = 1;
    Columns values = side_of(*path[0], &Graph::Pair::from);
    for (; first < last; ++first) {
      std::optional<Columns> next = side_of(*path[first], &Graph::Pair::from);
      for (size_t level = first; next && level > 0; --level) {
        next = carry(start, path, level, *next, false);
      }
      if (!next) break;
      values = std::move(*next);
    }
    Lookup lookup{.result = copies_of(result)};
    for (size_t level = first; level <= last; ++level) {
      const Graph::Target& link = *path[level - 1];
      const Graph::Node& node = graph_.nodes[link.node];
      const Columns by = side_of(link, &Graph::Pair::to);
      lookup.steps.push_back(
          {node.table->name, copies_of(by),
           copies_of(level == first ? values : side_of(link, &Graph::Pair::from)), node.filters,
           has_index(node, link)});
    }
    return {copies_of(values), std::move(lookup)};
  }

  [[noreturn]] void refuse(size_t index) const {
    const Graph::Node& node = graph_.nodes[index];
    std::string cure = node.hint;
    if (node.weighs_all_rows) {
      cure =
          "MATCH weighs each row against all others: if the order need not follow, select the "
          "columns in its place";
    } else if (cure.empty()) {
      cure = fmt::format(
          "tie it to a placeholder or to another table, as in ... = ${{{}}}. Only = between plain "
          "columns counts, and an outer join's ON ties only its nullable side. For an OR, write "
          "one query for each side",
          key_.front()->name);
    }
    throw refusal(sql_, node.at,
                  fmt::format("a change of any row of {}{} could change every key, since no "
                              "equality leads from it to a placeholder; {}",
                              node.table->name.text(),
                              node.alias.empty() ? "" : " (" + printable(node.alias) + ")", cure));
  }

  std::string_view sql_;
  const Subject& subject_;
  Graph graph_;
  Columns key_;
  std::vector<std::vector<Path>> paths_;  // Of each node. Empty until it is in the tree.
};

}  // namespace

bool Watch::takes_every_update() const {
  return whole_row || std::ranges::any_of(read, &Column::generated);
}

bool Watch::operator==(const Watch& other) const {
  return table == other.table && filters == other.filters && routes == other.routes &&
         whole_row == other.whole_row && takes_every_update() == other.takes_every_update() &&
         (whole_row || read == other.read) && (takes_every_update() || columns == other.columns);
}

Plan make_plan(std::string_view sql, const Subject& subject, const Definitions& definitions) {
  return Planner(sql, subject, analyse(sql, subject.table, subject.schema, definitions)).plan();
}

}  // namespace lockstep::query
