#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "query/sql_tokens.h"

namespace lockstep::query {

/// As information_schema.COLUMNS has it.
struct Column {
  std::string name;
  std::string type;       ///< Such as "bigint(20) unsigned".
  std::string collation;  ///< Empty if it has none.
  bool nullable = false;
  bool generated = false;
  bool invisible = false;  ///< `*` leaves it out.

  /// Whether a plan treats the two alike. A longer VARCHAR, for one, is no reason for a new plan.
  bool operator==(const Column& other) const;
};

struct Index {
  std::vector<std::string> columns;
  bool unique = false;
};

/// A table or a view.
struct Definition {
  TableName name;  ///< As the server spells it.
  std::vector<Column> columns;
  std::vector<Index> indexes;
  std::optional<std::string> view;  ///< A view's SELECT. Empty if the account may not see it.

  [[nodiscard]] const Column* find(std::string_view column) const;
  /// Whether these columns hold a whole unique key.
  [[nodiscard]] bool is_unique(const std::set<std::string>& names) const;
};

/// Null if there is no such table or view. What it returns must outlive the analysis.
using Definitions = std::function<const Definition*(const TableName&)>;

/// How a column's values compare, and how a literal of it is written.
enum class Domain { integer, decimal, text, bytes, typed_text, unsupported };

Domain domain_of(const Column& column);

/// Whether printable ASCII differs under it, unless by case. Some languages' take I for J, or for
/// Y.
bool keeps_ascii_apart(std::string_view collation);

/// Whether the two columns agree on which values are equal, so that equality passes from one to the
/// next.
bool compare_alike(const Column& a, const Column& b);

/// Whether equal values also have the same text. 'Ann' joins 'ann', and 7 joins 7.0.
bool spell_alike(const Column& a, const Column& b);

/// Why a lookup cannot find the rows of `b` that equal a value of `a`, with the cure. Empty if it
/// can.
std::string why_no_link(const Column& a, const Column& b);

/// Whether an index on `sought` can find the rows that equal a value of `given`. One on a text
/// cannot for a number, which '7', '07' and '7up' all equal.
bool can_seek(const Column& sought, const Column& given);

/// An equality of a column and a constant.
struct Filter {
  Column column;
  std::string value;

  /// False only if the server would say so too: 'product' matches 'PRODUCT'.
  [[nodiscard]] bool may_pass(std::string_view text) const;

  bool operator==(const Filter&) const = default;
};

}  // namespace lockstep::query
