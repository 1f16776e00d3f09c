#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "query/definition.h"

// How a changed row leads to the rule's keys.
//
// A lookup sees the present, not the moment of the change. That is sound because every table of the
// query is watched, and their paths form one tree: if a link has changed since, that later change
// goes on from its own old image, by the rest of the same path.
namespace lockstep::query {

/// One query from values of a changed row to the columns that the keys are made of.
struct Lookup {
  struct Step {
    TableName table;
    std::vector<Column> by;  ///< Compared with the row's values, or with the step before.
    std::vector<Column> previous;
    std::vector<Filter> filters;
    bool indexed = false;

    /// A new index does not make it another step.
    bool operator==(const Step& other) const {
      return table == other.table && by == other.by && previous == other.previous &&
             filters == other.filters;
    }
  };

  std::vector<Step> steps;
  std::vector<Column> result;  ///< Of the last step: one for each of the keys' columns.

  /// The SELECT for `rows`, each with the texts of the first step's `previous`. It gives at most
  /// `limit` rows, whose cells are what templates take.
  [[nodiscard]] std::string sql(std::span<const std::vector<std::string>> rows, size_t limit) const;

  /// One page of the same in order: the rows after the one with the cells `last`, or with no cells
  /// the first. The order is by columns that are watched, so no row slips past between two pages
  /// unless a change of its own follows.
  [[nodiscard]] std::string page_sql(std::span<const std::vector<std::string>> rows, size_t limit,
                                     std::span<const std::optional<std::string>> last) const;

  bool operator==(const Lookup&) const = default;
};

struct Route {
  /// Of the changed row. With no lookup, they spell the keys' columns, in their order.
  std::vector<Column> values;
  std::optional<Lookup> lookup;

  bool operator==(const Route&) const = default;
};

/// One occurrence of a table in a query.
struct Watch {
  TableName table;
  std::vector<Column> columns;  ///< An update of others changes nothing.
  std::vector<Filter> filters;  ///< Nor does a row that fails one of these.
  std::vector<Route> routes;
  bool whole_row = false;  ///< It is read by `*`, and so is a column that is added.
  /// Those that the query reads. `columns` are all the table's if one of these is generated.
  std::vector<Column> read;

  [[nodiscard]] bool takes_every_update() const;
  /// A column that comes or goes makes no other watch of one that takes every update.
  bool operator==(const Watch& other) const;
};

using Plan = std::vector<Watch>;

/// The rule whose value a query makes.
struct Subject {
  const Definition& table;
  std::vector<std::string> key_columns;
  /// Whether it deletes a row's own keys on every update, so that no watch need do so.
  bool sees_every_update = true;
  std::string schema;  ///< Of the names that have none.
};

/// Throws Error (invalid), with the place, the reason and what to write instead.
Plan make_plan(std::string_view sql, const Subject& subject, const Definitions& definitions);

/// One sentence, such as "shop.products (id, name): looks up shop.order_items by product_id".
std::string describe(const Watch& watch);

/// What to do for a step that no index serves, as a sentence. Mostly it gives a CREATE INDEX.
std::string cure_for(const Lookup::Step& step);

}  // namespace lockstep::query
