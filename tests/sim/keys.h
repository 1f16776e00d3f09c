#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "redis/slots.h"
#include "rules/rule_set.h"

namespace lockstep::sim {

/// A key's number. Each row has one key, so those below `row_count` also name rows.
using KeyId = size_t;

/// The same in every simulation: four tables of very different sizes with a rule each, and keys
/// that are no cache. Slots move in a few large ranges.
struct Keys {
  static constexpr std::array<size_t, 4> table_sizes{100, 20, 4, 24};
  static constexpr size_t row_count = 148;
  static constexpr rules::RuleIndex joined_table = 1;  ///< Its keys come late, from lookups.
  static constexpr rules::RuleIndex family_table = 3;  ///< Its template has `${*}`.
  static constexpr size_t range_count = 8;

  static const Keys& get();

  [[nodiscard]] size_t count() const { return names.size(); }
  [[nodiscard]] KeyId id_of(std::string_view name) const { return ids_.at(name); }
  [[nodiscard]] static bool is_cache(KeyId key) { return key < row_count; }
  /// What a change of the row gives: its key, or that key's family.
  [[nodiscard]] rules::Key change_of(KeyId row) const;

  std::vector<std::string> names;
  std::vector<rules::RuleIndex> table_of;  ///< For each row.
  std::vector<uint16_t> slot_of;
  std::vector<size_t> range_of;
  std::array<redis::SlotSet, range_count> ranges;
  std::shared_ptr<const rules::RuleSet> rules;
  std::shared_ptr<const rules::RuleSet> unprotected_rules;
  std::shared_ptr<const rules::RuleSet> rules_without_family;

 private:
  Keys();

  std::unordered_map<std::string_view, KeyId> ids_;
  std::vector<std::string> changes_;
};

}  // namespace lockstep::sim
