#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "row/column.h"
#include "rules/rule_set.h"
#include "sources/mysql/statements/alteration.h"
#include "sources/mysql/statements/column.h"

namespace lockstep::statements {

/// How a table's rows may read differently after a migration.
struct Difference {
  std::set<std::string> columns;  ///< New, gone, or with other values. Their names are folded().
  bool reordered = false;         ///< Only `SELECT *` shows that.

  [[nodiscard]] bool empty() const { return columns.empty() && !reordered; }
  /// Whether the rule's keys or values may differ too.
  [[nodiscard]] bool reaches(const rules::Rule& rule) const;
  /// For a rule that it reaches only for naming no columns, says what `columns` would have spared
  /// it. `all` are the table's.
  [[nodiscard]] std::string advice_for(const rules::Rule& rule,
                                       std::span<const row::Column> all) const;
};

/// One table on its way through ALTERs, from a definition that the server gave to a later one.
///
/// The clauses tell which columns come, go and move, so that the rows between two ALTERs can be
/// read although the server never shows that definition. Whether a redefined column keeps its
/// values only the later definition tells: a MODIFY resets all that it does not repeat, even the
/// collation.
class Migration {
 public:
  explicit Migration(std::span<const Column> before);

  /// Takes the next ALTER, and returns what is plain at once. Nothing if it does not fit the
  /// columns.
  [[nodiscard]] std::optional<Difference> apply(const Alteration& alteration);

  /// The rest, by the definition that follows the last ALTER. Nothing if that does not have the
  /// expected columns, and so rows may have been misread.
  [[nodiscard]] std::optional<Difference> conclude(std::span<const Column> after) const;

  /// To read rows by meanwhile. A redefined column is read as before, which is right unless
  /// conclude() names it.
  [[nodiscard]] std::vector<row::Column> columns() const;

 private:
  struct Place {
    row::Column column;
    std::string name;              // Folded.
    std::optional<Column> origin;  // Unset once it has been named in a Difference.
    bool redefined = false;
  };
  class Step;

  std::vector<Place> places_;
  std::set<std::string> named_;  // In the differences so far.
};

}  // namespace lockstep::statements
