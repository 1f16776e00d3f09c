#pragma once

#include <string>

namespace lockstep::statements {

/// As information_schema.COLUMNS has it.
struct Column {
  std::string name;
  std::string type;
  std::string charset;
  std::string collation;
  bool generated = false;
  std::string expression;  ///< Of a generated one.
  bool nullable = false;
  bool auto_increment = false;
  bool invisible = false;
};

/// Whether every value of `before` is sure to be returned, compared and spelled in a key as it was,
/// once an ALTER has made the column `after`.
bool keeps_values(const Column& before, const Column& after);

}  // namespace lockstep::statements
