#pragma once

#include <optional>
#include <string>
#include <vector>

#include "query/sql_tokens.h"

namespace lockstep::statements {

/// What an ALTER TABLE does to columns and foreign keys. Its other clauses leave every value alone.
struct Alteration {
  struct Clause {
    enum class Kind { add, drop, redefine, rename };

    Kind kind = Kind::add;
    std::string column;
    std::string new_name;              ///< The same as `column`, unless it is renamed.
    std::string type;                  ///< The first word of a new definition, in lower case.
    bool optional = false;             ///< IF EXISTS, or IF NOT EXISTS.
    std::optional<std::string> after;  ///< The column that it is put behind. Empty for FIRST.
  };

  std::vector<Clause> clauses;
  std::vector<std::string> primary_key;  ///< The columns of a new one, which become NOT NULL.
  bool converts_text = false;            ///< CONVERT TO CHARACTER SET.
  std::vector<std::string> dropped_constraints;  ///< Any of them may be a foreign key.
  bool may_add_cascade = false;                  ///< A foreign key with an action.

  /// Whether it needs no judgement: all columns and foreign keys stay as they are.
  [[nodiscard]] bool is_harmless() const {
    return clauses.empty() && primary_key.empty() && !converts_text && dropped_constraints.empty();
  }
};

/// Reads the clauses that follow the table's name. Nothing if one of them is not understood, or can
/// add or remove rows.
std::optional<Alteration> parse_alteration(query::SqlTokens tokens);

}  // namespace lockstep::statements
