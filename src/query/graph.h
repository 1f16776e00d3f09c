#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "query/definition.h"

namespace lockstep::query {

/// Which rows of each table can affect a query's result. Its pointers lead into the definitions.
struct Graph {
  /// One occurrence of a table. The first is the root: the rule's row, which fills placeholders.
  struct Node {
    const Definition* table = nullptr;
    std::string alias;
    size_t at = 0;  ///< Where the query names it, or the view that it is in.
    std::set<const Column*> read;
    std::vector<Filter> filters;  ///< A row that fails one has no effect.
    bool weighs_all_rows = false;
    std::string hint;  ///< Why an equality of it is no edge.
    bool under_star = false;
  };

  struct Pair {
    const Column* from;
    const Column* to;
  };

  struct Target {
    size_t node = 0;
    std::vector<Pair> pairs;
  };

  /// A row of `from` has no effect unless it equals a row of one of the targets in all its pairs.
  /// There is more than one target only for a UNION.
  struct Edge {
    size_t from = 0;
    std::vector<Target> targets;
  };

  std::vector<Node> nodes;
  std::vector<Edge> edges;
};

/// Resolves the names of `sql`, and those of the views under it. A name with no schema is in
/// `schema`. Throws Error (invalid), with the place.
Graph analyse(std::string_view sql, const Definition& root, const std::string& schema,
              const Definitions& definitions);

}  // namespace lockstep::query
