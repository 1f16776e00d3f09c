#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "base/text.h"
#include "rules/filter.h"
#include "sources/mysql/statements/migration.h"
#include "sources/mysql/statements/statement.h"

// Each line is a statement. Whatever they say, a column that comes or goes must be named as
// different, and no two may have one name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lockstep;
  using namespace statements;
  std::vector<Column> table{
      {"id", "int"},
      {"name", "varchar(9)", "utf8mb4", "utf8mb4_bin"},
      {.name = "twice", .type = "int", .generated = true, .expression = "`id`"}};
  Migration migration(table);
  const auto names = [&] {
    std::set<std::string> found;
    for (const row::Column& column : migration.columns()) {
      if (!found.insert(rules::folded(column.name)).second) std::abort();
    }
    return found;
  };
  for (const std::string_view line : split({reinterpret_cast<const char*>(data), size}, '\n')) {
    std::ignore = keeps_values({.type = std::string(line.substr(0, line.size() / 2))},
                               {.type = std::string(line.substr(line.size() / 2))});
    const StatementEffect effect = effect_of({"shop", line, true});
    if (!effect.alteration) continue;
    if (effect.changed.size() + effect.redefined.size() != 1) std::abort();
    const std::set<std::string> before = names();
    const std::optional<Difference> difference = migration.apply(*effect.alteration);
    std::vector<std::string> moved;
    std::ranges::set_symmetric_difference(before, names(), std::back_inserter(moved));
    if (!std::ranges::includes(difference.value_or(Difference()).columns, moved)) std::abort();
  }
  std::ignore = migration.conclude(table);
  return 0;
}
