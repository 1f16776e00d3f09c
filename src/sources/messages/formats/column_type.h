#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "row/column.h"
#include "sources/messages/formats/options.h"

namespace lockstep::messages {

/// A column of a type as DDL may spell it, such as "NUMERIC(8, 3)" or "INT ZEROFILL": the tools
/// repeat the DDL's words, not the server's. Text is taken to be UTF-8, as it is in a message.
row::Column column_of_type(std::string_view type);

/// Reads an entry of a rule's `types`, such as "price decimal(10,2)". Throws Error.
row::Column parse_definition(std::string_view definition);

/// The columns in one rule's `types`. Throws Error.
class DeclaredColumns {
 public:
  DeclaredColumns(const Options& options, rules::RuleIndex rule);

  /// Null if it is not among them.
  [[nodiscard]] const row::Column* find(std::string_view name) const;

 private:
  std::vector<row::Column> columns_;
};

}  // namespace lockstep::messages
