#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "rules/family.h"
#include "rules/key_batch.h"

namespace lockstep::lane {

/// Tells whether any of many families holds a key, without trying each.
///
/// A family is filed under one word that all its keys have, so a key tries only those under its
/// own.
class FamilySet {
 public:
  void add(rules::Family family, rules::RuleIndex rule);
  void merge(FamilySet other);

  /// The rule of a family that holds the key.
  [[nodiscard]] std::optional<rules::RuleIndex> find(std::string_view key) const;

 private:
  struct Member {
    rules::Family family;
    rules::RuleIndex rule = 0;
  };
  using Members = std::vector<Member>;

  Members unfiled_;
  std::unordered_map<size_t, Members> by_word_;  // By its hash.
};

}  // namespace lockstep::lane
