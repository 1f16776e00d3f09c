#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "row/column.h"
#include "row/column_text.h"
#include "rules/template.h"

namespace lockstep::rules {

/// The texts that a column can have, or that filters make of them.
struct Shape {
  static Shape of(const row::Column& column);
  /// Of a schema's or table's name. Other digits match too, as those of a dropped shard.
  static Shape of_name(std::string_view name);

  /// Throws Error if `filter` does not take such texts.
  [[nodiscard]] Shape after(const Filter& filter) const;

  /// Whether it may be any text, so that only a separator can tell where it ends.
  [[nodiscard]] bool is_free() const { return form.empty() && choices.empty(); }

  /// A Regex's expression, with no groups that capture.
  [[nodiscard]] std::string expression(std::string_view separators) const;

  row::TextKind kind = row::TextKind::text;
  std::string form;                  ///< An expression, if the type gives the text a form.
  std::vector<std::string> choices;  ///< Or else every text, if they are few.
  bool any_digits = false;           ///< In `choices`, a run of digits stands for any.
  uint32_t fixed_size = 0;           ///< Of a BINARY column.
};

/// An expression for exactly the numbers of a range.
std::string range_expression(const Part& range);

}  // namespace lockstep::rules
