#include "lane/key_scan.h"

#include <algorithm>
#include <utility>

namespace lockstep::lane {
namespace {

// Names that are found and not yet taken: of one template, and of all that share a cursor.
constexpr size_t most_names = 512;
constexpr size_t most_shared_names = 16'384;

// More cursors than this would only share the pace of scans, so later ones wait to start together.
constexpr size_t most_busy_cursors = 2;

}  // namespace

bool KeyScan::Walk::wants_names() const { return !at_end && names < most_names; }

void KeyScan::Walk::pop_name() {
  pages.front().names.pop_front();
  if (pages.front().names.empty()) pages.pop_front();
  --names;
}

void KeyScan::Walk::settle_hash() {
  if (fields.empty() && std::exchange(fields_at_end, false)) pop_name();
}

void KeyScan::start(const rules::Pattern& pattern, std::string cursor) {
  Walk& walk = walks_[pattern.fingerprint];
  if (walk.pattern != nullptr) found_ -= walk.found();
  std::erase(asked_, &walk);
  const bool resumes = cursor != "0";
  walk = {
      .pattern = &pattern, .cursor = std::move(cursor), .begun = resumes, .served = walk.served};
  if (next_ == nullptr || next_ == &walk) plan();
}

void KeyScan::clear() {
  walks_.clear();
  asked_.clear();
  found_ = 0;
  next_ = nullptr;
}

bool KeyScan::has_begun(const std::string& fingerprint) const {
  const auto found = walks_.find(fingerprint);
  return found != walks_.end() && found->second.begun;
}

// Whichever has waited longest goes next.
void KeyScan::plan() {
  struct Group {
    size_t names = 0;
    bool is_light = false;
  };
  const auto place_of = [](const Walk& walk) {
    return std::pair<uint16_t, std::string_view>(walk.pattern->database, walk.cursor);
  };
  std::map<std::pair<uint16_t, std::string_view>, Group> groups;
  for (const auto& [fingerprint, walk] : walks_) {
    if (!walk.wants_names()) continue;
    Group& group = groups[place_of(walk)];
    group.names += walk.names;
    group.is_light = group.is_light || (walk.begun && walk.names < most_names / 2);
  }
  const auto busy = static_cast<size_t>(std::ranges::count_if(groups, [](const auto& group) {
    return group.second.is_light && group.second.names < most_shared_names / 2;
  }));

  next_ = nullptr;
  for (auto& [fingerprint, walk] : walks_) {
    if (next_ != nullptr && next_->served <= walk.served) continue;
    const bool may_scan = walk.wants_names() && (walk.begun || busy < most_busy_cursors) &&
                          groups[place_of(walk)].names < most_shared_names;
    if (!may_scan && !walk.wants_fields()) continue;
    next_ = &walk;
    next_is_for_fields_ = walk.wants_fields();
  }
}

ScanRequest KeyScan::request(size_t count) {
  Walk& first = *std::exchange(next_, nullptr);
  const rules::Pattern& pattern = *first.pattern;
  first.served = ++requests_;
  asked_for_fields_ = next_is_for_fields_;
  if (asked_for_fields_) {
    asked_ = {&first};
    return {pattern.database, first.pages.front().names.front(), first.field_cursor,
            pattern.field_glob.value_or(""), count};
  }
  asked_.clear();
  for (auto& [fingerprint, walk] : walks_) {
    if (!walk.wants_names() || walk.pattern->database != pattern.database ||
        walk.cursor != first.cursor) {
      continue;
    }
    walk.begun = true;
    if (!walk.wants_fields()) walk.served = requests_;
    asked_.push_back(&walk);
  }
  return {pattern.database, std::nullopt, first.cursor, asked_.size() == 1 ? pattern.glob : "*",
          count};
}

void KeyScan::on(ScanPage page) {
  if (!asked_for_fields_) {
    std::erase_if(page.names, [&](const std::string& name) {
      return name.starts_with(own_prefix_) || rules_.is_protected(name);
    });
  }
  for (Walk* walk : std::exchange(asked_, {})) {
    found_ -= walk->found();
    if (asked_for_fields_) {
      for (std::string& field : page.names) {
        if (walk->pattern->matches_field(field)) walk->fields.push_back(std::move(field));
      }
      walk->field_cursor = page.cursor;
      walk->fields_at_end = page.cursor == "0";
      walk->settle_hash();
    } else {
      const size_t before = walk->names;
      for (const std::string& name : page.names) {
        if (!walk->pattern->matches(name)) continue;
        if (walk->names++ == before) walk->pages.push_back({walk->cursor});
        walk->pages.back().names.push_back(name);
      }
      walk->cursor = page.cursor;
      walk->at_end = page.cursor == "0";
      walk->matched += walk->names - before;
    }
    found_ += walk->found();
  }
  plan();
}

void KeyScan::take_one(Walk& walk, rules::KeyBatch& keys) {
  rules::Key key{.name = walk.pages.front().names.front(),
                 .database = walk.pattern->database,
                 .rule = walk.pattern->rule};
  if (walk.is_hash()) key.field = walk.fields.front();
  keys.add(key);
  --found_;
  if (walk.is_hash()) {
    walk.fields.pop_front();
    walk.settle_hash();
  } else {
    walk.pop_name();
  }
}

void KeyScan::take(size_t most, rules::KeyBatch& keys) {
  std::vector<Walk*> turns;
  auto at = walks_.upper_bound(taken_last_);
  for (size_t i = 0; i < walks_.size(); ++i, ++at) {
    if (at == walks_.end()) at = walks_.begin();
    if (at->second.found() > 0) turns.push_back(&at->second);
  }
  for (size_t left = most; left > 0 && !turns.empty();) {
    const size_t share = std::max<size_t>(left / turns.size(), 1);
    for (Walk* walk : turns) {
      if (left == 0) break;
      for (size_t i = 0; i < share && walk->found() > 0; ++i, --left) take_one(*walk, keys);
      taken_last_ = walk->pattern->fingerprint;
    }
    std::erase_if(turns, [](const Walk* walk) { return walk->found() == 0; });
  }
  plan();
}

Templates KeyScan::collect_finished() {
  Templates finished;
  std::erase_if(walks_, [&](const auto& walk) {
    return walk.second.at_end && walk.second.names == 0 && finished.insert(walk.first).second;
  });
  return finished;
}

std::optional<SweepPlan::Pass> KeyScan::largest_pass(const Templates& chosen) const {
  const auto cursor_of = [](const Walk& walk) -> const std::string& {
    return walk.pages.empty() ? walk.cursor : walk.pages.front().cursor;
  };
  const Walk* best = nullptr;
  for (const auto& [fingerprint, walk] : walks_) {
    if (!chosen.contains(fingerprint) || cursor_of(walk) == "0") continue;
    if (best == nullptr || walk.matched > best->matched) best = &walk;
  }
  if (best == nullptr) return std::nullopt;
  SweepPlan::Pass pass{.database = best->pattern->database, .cursor = cursor_of(*best)};
  for (const auto& [fingerprint, walk] : walks_) {
    if (chosen.contains(fingerprint) && walk.pattern->database == pass.database &&
        cursor_of(walk) == pass.cursor) {
      pass.templates.insert(fingerprint);
    }
  }
  return pass;
}

}  // namespace lockstep::lane
