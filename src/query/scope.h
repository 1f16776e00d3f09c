#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "query/definition.h"
#include "query/syntax.h"

// What the names in a query stand for.
namespace lockstep::query {

/// A column of one of a Graph's nodes.
struct Origin {
  size_t node = 0;
  const Column* column = nullptr;

  bool operator==(const Origin&) const = default;
};

/// What is known of a value.
struct Operand {
  /// It is NULL or a copy of one of these, one for each branch of a UNION. Empty if it is computed.
  std::vector<Origin> origins;
  /// To be marked as read if it is used. So a view's unused columns, and EXISTS's `*`, are not.
  std::vector<Origin> reads;
  /// The item of FROM that it comes from, numbered from 1 in the order of reading. 0 for none.
  size_t source = 0;
  /// Rows with other values in the origins have no effect on those with this one, as they have
  /// under a LIMIT.
  bool separable = true;
  bool merged = false;  ///< It stands for several values that compare as equal.
  bool nullable = true;
};

/// A column that a name can reach.
struct Field {
  std::string schema;
  std::string table;  ///< Or its alias.
  std::string name;   ///< In lower case.
  Operand operand;
  bool shadowed = false;  ///< By USING, so only a name with a table reaches it.
  bool invisible = false;
};

using Fields = std::vector<Field>;

/// The names that one SELECT or one ON sees, before those of the queries around it.
struct Scope {
  Fields fields;
  Scope* outer = nullptr;
  const Select* select = nullptr;  ///< Set while its aliases can be named.
  bool is_late = false;            ///< Past the select list.
  bool names_outputs = false;      ///< Something has named an item of the select list.
  bool aggregated = false;
  bool windowed = false;
  size_t references = 0;  ///< To its fields, so far.
};

/// What a column's name stands for, or nothing if no scope has it. Where it may be an alias too,
/// the result has no origins. Throws Error (invalid) if it is ambiguous.
std::optional<Operand> resolve(std::span<const std::string> name, Scope& scope);

/// The fields that `*` or `table.*` gives.
Fields expand_star(std::span<const std::string> table, const Fields& fields);

}  // namespace lockstep::query
