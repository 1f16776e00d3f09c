#include <cstdint>
#include <cstdlib>

#include "lockstep/error.h"
#include "row/column.h"
#include "rules/bound_table.h"

// The input is a template, and after a line end a value for the column `s`. Any input must be
// refused with an Error, or give keys that the template's own pattern matches.
namespace lockstep::rules {
namespace {

const row::Table table{
    "shop_07",
    "order_1",
    {row::describe_column("n", "bigint", ""), row::describe_column("s", "varchar(200)", "utf8mb4"),
     row::describe_column("b", "binary(16)", ""), row::describe_column("t", "datetime", ""),
     row::describe_column("e", "enum('ß','a:b')", "utf8mb4"),
     row::describe_column("z", "int", "")}};

void check(const RuleSet& rules, const std::string& value) {
  const BoundTable bound(rules, table);
  for (const Problem& problem : bound.problems()) {
    if (problem.fatal) return;
  }
  const NamedValues row{{"n", "-1772301600"},
                        {"s", value},
                        {"b", "0123456789:\n\xFF*[\\"},
                        {"t", "2026-02-28 18:00:00"},
                        {"e", "ß"},
                        {"z", std::nullopt},
                        {"@schema", table.schema},
                        {"@table", table.name}};
  KeyBatch keys;
  rules.add_keys(0, row, keys);
  const Pattern& pattern = rules.patterns().front();
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!pattern.matches(keys[i].name)) std::abort();
  }
  if (!keys.empty() && !pattern.values_in(keys[0].name)) std::abort();
  if (pattern.matches(value) != pattern.values_in(value).has_value()) std::abort();
}

}  // namespace
}  // namespace lockstep::rules

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lockstep::rules;
  const std::string input(reinterpret_cast<const char*>(data), size);
  const size_t line_end = input.find('\n');
  const RuleSpec rule{
      .table = "shop_*.order_*", .keys = {input.substr(0, line_end)}, .separator = ""};
  std::optional<RuleSet> rules;
  try {
    rules.emplace(RuleSetSpec{.rules = {rule}});
  } catch (const lockstep::Error&) {
    return 0;
  }
  check(*rules, input.substr(line_end + 1));
  return 0;
}
