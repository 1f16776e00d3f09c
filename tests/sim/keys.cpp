#include "sim/keys.h"

#include <fmt/core.h>

#include "row/column.h"
#include "rules/bound_table.h"

namespace lockstep::sim {
namespace {

constexpr std::array<const char*, 3> tables{"a", "b", "c"};

std::shared_ptr<const rules::RuleSet> make_rules(std::vector<std::string> protect) {
  rules::RuleSetSpec spec{.protect = std::move(protect)};
  for (const std::string table : tables) {
    spec.rules.push_back({.table = "shop." + table, .keys = {table + ":${id}"}});
  }
  auto rules = std::make_shared<const rules::RuleSet>(std::move(spec));
  for (const char* table : tables) {
    const rules::BoundTable bound(*rules, {"shop", table, {row::describe_column("id", "int", "")}});
  }
  return rules;
}

}  // namespace

const Keys& Keys::get() {
  static const Keys keys;
  return keys;
}

Keys::Keys() : rules(make_rules({"a:999"})), unprotected_rules(make_rules({})) {
  for (rules::RuleIndex table = 0; table < tables.size(); ++table) {
    for (size_t id = 0; id < table_sizes.at(table); ++id) {
      names.push_back(fmt::format("{}:{}", tables.at(table), id));
      table_of.push_back(table);
    }
  }
  names.insert(names.end(), {"a:999", "a:1:session", "b:lock", "session:1"});
  constexpr size_t range_size = redis::slot_count / range_count;
  for (const std::string& name : names) {
    ids_[name] = slot_of.size();
    slot_of.push_back(redis::slot_of(name));
    range_of.push_back(slot_of.back() / range_size);
  }
  for (size_t slot = 0; slot < redis::slot_count; ++slot) ranges.at(slot / range_size).set(slot);
}

}  // namespace lockstep::sim
