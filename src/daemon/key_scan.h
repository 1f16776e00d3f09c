#pragma once

#include <deque>

#include "daemon/shard_link.h"
#include "lane/sweep_plan.h"
#include "rules/rule_set.h"

namespace lockstep::daemon {

/// Finds one pass's keys and hash fields on a shard, a page at a time. It never yields a key that
/// is protected, or one of lockstep's own.
class KeyScan {
 public:
  /// Goes on from where `pass` stands. The prefix and the rules must outlive it.
  KeyScan(const rules::RuleSet& rules, std::string_view own_prefix, lane::SweepPlan::Pass pass);

  [[nodiscard]] bool finished() const { return database_ == patterns_.end() && hashes_.empty(); }

  /// Looks at about `count` keys or fields, and adds those that match.
  void advance(ShardLink& link, size_t count, rules::KeyBatch& found);

  /// Moves `pass` up to here, unless a hash is half done. Call it when all that was found is
  /// deleted.
  void record(lane::SweepPlan::Pass& pass) const;

 private:
  using Patterns = std::map<uint16_t, std::vector<const rules::Pattern*>>;
  struct Hash {
    std::string name;
    const rules::Pattern* pattern;
    std::string cursor = "0";
  };

  void scan_keys(ShardLink& link, size_t count, rules::KeyBatch& found);
  void scan_hash(ShardLink& link, size_t count, rules::KeyBatch& found);

  const rules::RuleSet& rules_;
  std::string_view own_prefix_;
  Patterns patterns_;  // By database.
  Patterns::const_iterator database_;
  std::string cursor_;
  std::deque<Hash> hashes_;
};

}  // namespace lockstep::daemon
