#include "daemon/key_scan.h"

namespace lockstep::daemon {

KeyScan::KeyScan(const rules::RuleSet& rules, std::string_view own_prefix,
                 lane::SweepPlan::Pass pass)
    : rules_(rules), own_prefix_(own_prefix), cursor_(std::move(pass.cursor)) {
  for (const rules::Pattern& pattern : rules.patterns()) {
    if (pass.templates.contains(pattern.fingerprint)) {
      patterns_[pattern.database].push_back(&pattern);
    }
  }
  database_ = patterns_.lower_bound(pass.database);
  if (!patterns_.contains(pass.database)) cursor_ = "0";
}

void KeyScan::advance(ShardLink& link, size_t count, rules::KeyBatch& found) {
  if (hashes_.empty()) {
    scan_keys(link, count, found);
  } else {
    scan_hash(link, count, found);
  }
}

void KeyScan::scan_keys(ShardLink& link, size_t count, rules::KeyBatch& found) {
  const auto& [database, patterns] = *database_;
  const std::string glob = patterns.size() == 1 ? patterns.front()->glob : "*";
  ShardLink::Page page = link.scan(database, cursor_, glob, count);
  for (const std::string& name : page.names) {
    if (name.starts_with(own_prefix_) || rules_.is_protected(name)) continue;
    for (const rules::Pattern* pattern : patterns) {
      if (!pattern->matches(name)) continue;
      if (pattern->field_glob) {
        hashes_.push_back({name, pattern});
      } else {
        found.add({.name = name, .database = database, .rule = pattern->rule});
        break;
      }
    }
  }
  cursor_ = std::move(page.cursor);
  if (cursor_ == "0") ++database_;
}

// Small hashes share one step, so that many of them do not take a page's time each.
void KeyScan::scan_hash(ShardLink& link, size_t count, rules::KeyBatch& found) {
  constexpr size_t least_cost = 25;
  for (size_t cost = 0; cost < count && !hashes_.empty();) {
    Hash& hash = hashes_.front();
    const rules::Pattern& pattern = *hash.pattern;
    rules::Key key{.name = hash.name, .database = pattern.database, .rule = pattern.rule};
    ShardLink::Page page = link.scan_fields(key, hash.cursor, *pattern.field_glob, count);
    for (const std::string& field : page.names) {
      key.field = field;
      if (pattern.matches_field(field)) found.add(key);
    }
    hash.cursor = std::move(page.cursor);
    if (hash.cursor != "0") return;
    hashes_.pop_front();
    cost += std::max(least_cost, page.names.size());
  }
}

void KeyScan::record(lane::SweepPlan::Pass& pass) const {
  if (!hashes_.empty() || database_ == patterns_.end()) return;
  pass.database = database_->first;
  pass.cursor = cursor_;
}

}  // namespace lockstep::daemon
