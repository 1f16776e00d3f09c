#include "sim/keys.h"

#include <fmt/core.h>

#include "row/column.h"
#include "rules/bound_table.h"

namespace lockstep::sim {
namespace {

constexpr std::array<const char*, 4> tables{"a", "b", "c", "d"};
constexpr size_t family_size = 4;

std::shared_ptr<const rules::RuleSet> make_rules(std::vector<std::string> protect,
                                                 size_t count = tables.size()) {
  rules::RuleSetSpec spec{.protect = std::move(protect)};
  for (size_t i = 0; i < count; ++i) {
    const std::string table = tables.at(i);
    const char* tail = i == Keys::family_table ? ":${id}:${*}" : ":${id}";
    spec.rules.push_back({.table = "shop." + table, .keys = {table + tail}});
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

rules::Key Keys::change_of(KeyId row) const {
  return {.name = changes_[row], .rule = table_of[row], .is_family = table_of[row] == family_table};
}

Keys::Keys()
    : rules(make_rules({"a:999", "d:*:session"})),
      unprotected_rules(make_rules({})),
      rules_without_family(make_rules({"a:999"}, family_table)) {
  for (rules::RuleIndex table = 0; table < tables.size(); ++table) {
    for (size_t id = 0; id < table_sizes.at(table); ++id) {
      const bool is_family = table == family_table;
      const std::string stem =
          fmt::format("{}:{}", tables.at(table), is_family ? id / family_size : id);
      names.push_back(is_family ? fmt::format("{}:{}", stem, id % family_size) : stem);
      changes_.push_back(is_family ? stem + ":*" : stem);
      table_of.push_back(table);
    }
  }
  names.insert(names.end(), {"a:999", "a:1:session", "b:lock", "d:1:session", "d:1", "session:1"});
  constexpr size_t range_size = redis::slot_count / range_count;
  for (const std::string& name : names) {
    ids_[name] = slot_of.size();
    slot_of.push_back(redis::slot_of(name));
    range_of.push_back(slot_of.back() / range_size);
  }
  for (size_t slot = 0; slot < redis::slot_count; ++slot) ranges.at(slot / range_size).set(slot);
}

}  // namespace lockstep::sim
