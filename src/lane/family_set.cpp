#include "lane/family_set.h"

namespace lockstep::lane {
namespace {

// To try this many is faster than to split a key into words.
constexpr size_t few = 4;

constexpr std::hash<std::string_view> hash_of;

}  // namespace

// The word with the fewest families is most likely the row's value.
void FamilySet::add(rules::Family family, rules::RuleIndex rule) {
  Members* shelf = nullptr;
  if (unfiled_.size() >= few) {
    for (const std::string_view word : family.words()) {
      Members& members = by_word_[hash_of(word)];
      if (shelf == nullptr || members.size() <= shelf->size()) shelf = &members;
    }
  }
  (shelf != nullptr ? *shelf : unfiled_).push_back({std::move(family), rule});
}

void FamilySet::merge(FamilySet other) {
  for (Member& member : other.unfiled_) add(std::move(member.family), member.rule);
  for (auto& [word, members] : other.by_word_) {
    for (Member& member : members) add(std::move(member.family), member.rule);
  }
}

std::optional<rules::RuleIndex> FamilySet::find(std::string_view key) const {
  const auto find_in = [&](const Members& members) -> std::optional<rules::RuleIndex> {
    for (const Member& member : members) {
      if (member.family.holds(key)) return member.rule;
    }
    return std::nullopt;
  };
  std::optional<rules::RuleIndex> rule = find_in(unfiled_);
  for (std::string_view rest = key; !rule && !rest.empty() && !by_word_.empty();) {
    const auto shelf = by_word_.find(hash_of(rules::take_word(rest)));
    if (shelf != by_word_.end()) rule = find_in(shelf->second);
  }
  return rule;
}

}  // namespace lockstep::lane
