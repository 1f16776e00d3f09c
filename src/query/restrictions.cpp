#include "query/restrictions.h"

#include <algorithm>

#include "base/text.h"

namespace lockstep::query {
namespace {

// Each is spelled for every changed row. To drop one only deletes more.
constexpr size_t most_filters = 8;

void add_filter(Graph::Node& node, const Column& column, const Expression& constant) {
  const bool is_integer = constant.kind == Expression::Kind::integer;
  if (domain_of(column) != (is_integer ? Domain::integer : Domain::text)) return;
  // An ENUM matches its number too.
  if (column.type.starts_with("enum") && parse_number<int64_t>(trim(constant.text))) return;
  const Filter filter{column, constant.text};
  if (node.filters.size() == most_filters || std::ranges::count(node.filters, filter) > 0) return;
  node.filters.push_back(filter);
}

void add_edge(Graph& graph, const Origin& from, const std::vector<Origin>& to) {
  auto edge = std::ranges::find_if(graph.edges, [&](const Graph::Edge& known) {
    return known.from == from.node &&
           std::ranges::equal(known.targets, to, {}, &Graph::Target::node, &Origin::node);
  });
  if (edge == graph.edges.end()) {
    edge = graph.edges.insert(edge, {from.node});
    for (const Origin& origin : to) edge->targets.push_back({origin.node});
  }
  for (size_t i = 0; i < to.size(); ++i) {
    std::vector<Graph::Pair>& pairs = edge->targets[i].pairs;
    if (std::ranges::find(pairs, to[i].column, &Graph::Pair::to) != pairs.end()) continue;
    pairs.push_back({from.column, to[i].column});
  }
}

std::string why_no_edge(const Origin& from, const Equality& equality) {
  if (!equality.subject.separable) {
    return "an equality outside a LIMIT, a window or an aggregate does not pick the rows inside: "
           "repeat it inside";
  }
  for (const Origin& to : equality.other.origins) {
    std::string why_not = why_no_link(*from.column, *to.column);
    if (!why_not.empty()) return why_not;
    if ((equality.subject.merged || equality.other.merged) &&
        !compare_alike(*from.column, *to.column)) {
      return "a grouped column is compared with one of another type: give them one type";
    }
  }
  return "";
}

}  // namespace

void restrict_rows(Graph& graph, const Equality& equality) {
  for (const Origin& from : equality.subject.origins) {
    Graph::Node& node = graph.nodes[from.node];
    if (equality.constant != nullptr) {
      if (equality.subject.separable) add_filter(node, *from.column, *equality.constant);
    } else if (!equality.other.origins.empty()) {
      std::string why_not = why_no_edge(from, equality);
      if (why_not.empty()) {
        add_edge(graph, from, equality.other.origins);
      } else {
        node.hint = std::move(why_not);
      }
    }
  }
}

// An outer join's ON restricts only its nullable side. But where a condition further out rejects
// that side's NULLs, the join is an inner one.
void restrict_rows(Graph& graph, const std::vector<Condition>& conditions) {
  std::set<size_t> never_null;
  for (size_t i = conditions.size(); i-- > 0;) {
    const Condition& condition = conditions[i];
    const Sources& nullable =
        condition.kind == From::Kind::left_join ? condition.right : condition.left;
    const bool is_inner =
        condition.kind == From::Kind::inner_join ||
        std::ranges::any_of(never_null, [&](size_t s) { return nullable.has(s); });
    for (const Equality& equality : condition.equalities) {
      const size_t source = equality.subject.source;
      if (!condition.left.has(source) && !condition.right.has(source)) continue;
      if (!is_inner && !nullable.has(source)) continue;
      restrict_rows(graph, equality);
      never_null.insert(source);
    }
  }
}

}  // namespace lockstep::query
