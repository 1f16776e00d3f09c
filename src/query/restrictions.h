#pragma once

#include <set>
#include <vector>

#include "query/graph.h"
#include "query/scope.h"

// From equalities to a Graph's edges and filters. Each of these claims that, in any database, the
// rows of one node that fail it can be removed with no change in the result. Such claims can be
// applied one after another, so every path of edges holds too.
namespace lockstep::query {

/// A condition fails unless `subject` equals `other`, or else the constant. If nothing is known of
/// those, it still fails when `subject` is NULL.
struct Equality {
  Operand subject;
  Operand other;
  const Expression* constant = nullptr;
};

using Equalities = std::vector<Equality>;

/// The items of FROM with numbers from `first` to just before `end`.
struct Sources {
  size_t first = 0;
  size_t end = 0;

  [[nodiscard]] bool has(size_t source) const { return source >= first && source < end; }
};

/// The condition of a join, or a WHERE as an inner join with no right side.
struct Condition {
  From::Kind kind = From::Kind::inner_join;
  Sources left;
  Sources right;
  Equalities equalities;
};

/// Applies the conditions of one SELECT, given from the innermost join to the WHERE.
void restrict_rows(Graph& graph, const std::vector<Condition>& conditions);

/// Notes that only the rows of the subject that meet the equality have an effect.
void restrict_rows(Graph& graph, const Equality& equality);

}  // namespace lockstep::query
