#include "lane/key_scan.h"

#include <algorithm>
#include <utility>

namespace lockstep::lane {
namespace {

// Names that are found and not yet taken: of one template, and of all that share a cursor.
constexpr size_t most_names = 512;
constexpr size_t most_shared_names = 16'384;

// One query's worth.
constexpr size_t most_compared = 500;

// More cursors than this would only share the pace of scans, so later ones wait to start together.
constexpr size_t most_busy_cursors = 2;

}  // namespace

bool KeyScan::Walk::wants_names() const { return !at_end && names < most_names; }

void KeyScan::Walk::pop_name() {
  pages.front().names.pop_front();
  if (pages.front().names.empty()) pages.pop_front();
  --names;
  if (compares) --compared;
}

void KeyScan::Walk::settle_hash() {
  if (fields.empty() && std::exchange(fields_at_end, false)) pop_name();
}

void KeyScan::start(const rules::Pattern& pattern, Start from) {
  Walk& walk = walks_[pattern.fingerprint];
  if (walk.pattern != nullptr) found_ -= walk.found();
  std::erase(asked_, &walk);
  if (comparing_ == &walk) comparing_ = nullptr;
  const bool resumes = from.cursor != "0";
  walk = {.pattern = &pattern,
          .cursor = std::move(from.cursor),
          .begun = resumes,
          .served = walk.served,
          .compares = from.compares,
          .progress = resumes ? from.progress : SweepProgress()};
  if (next_ == nullptr || next_ == &walk) plan();
}

void KeyScan::stop_comparing(const std::string& fingerprint) {
  const auto found = walks_.find(fingerprint);
  if (found == walks_.end() || !found->second.compares) return;
  Walk& walk = found->second;
  if (comparing_ == &walk) comparing_ = nullptr;
  found_ += walk.names - walk.compared;
  walk.compares = false;
}

void KeyScan::clear() {
  walks_.clear();
  asked_.clear();
  found_ = 0;
  next_ = comparing_ = nullptr;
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
  asked_count_ = count;
  bool asks_size = false;
  for (auto& [fingerprint, walk] : walks_) {
    if (!walk.wants_names() || walk.pattern->database != pattern.database ||
        walk.cursor != first.cursor) {
      continue;
    }
    asks_size |= !std::exchange(walk.begun, true);
    if (!walk.wants_fields()) walk.served = requests_;
    asked_.push_back(&walk);
  }
  return {
      pattern.database, std::nullopt, first.cursor, asked_.size() == 1 ? pattern.glob : "*", count,
      asks_size};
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
      walk->progress.seen += static_cast<int64_t>(asked_count_);
      walk->progress.total = page.database_size.value_or(walk->progress.total);
    }
    found_ += walk->found();
  }
  plan();
}

std::optional<Comparison> KeyScan::request_comparison() {
  auto at = walks_.upper_bound(compared_last_);
  for (size_t i = 0; i < walks_.size(); ++i, ++at) {
    if (at == walks_.end()) at = walks_.begin();
    Walk& walk = at->second;
    if (!walk.compares || walk.compared > 0 || walk.names == 0) continue;
    comparing_ = &walk;
    compared_last_ = at->first;
    Comparison comparison{.rule = walk.pattern->rule, .pattern = walk.pattern};
    for (const Page& page : walk.pages) {
      comparison.names.insert(comparison.names.end(), page.names.begin(), page.names.end());
    }
    comparison.names.resize(std::min(walk.names, most_compared));
    return comparison;
  }
  return std::nullopt;
}

void KeyScan::on(const std::vector<bool>& is_right) {
  Walk* walk = std::exchange(comparing_, nullptr);
  if (walk == nullptr) return;
  size_t next = 0;
  for (Page& page : walk->pages) {
    std::erase_if(page.names, [&](const std::string&) {
      const size_t place = next++;
      return place < is_right.size() && is_right[place];
    });
  }
  std::erase_if(walk->pages, [](const Page& page) { return page.names.empty(); });
  walk->compared = static_cast<size_t>(std::ranges::count(is_right, false));
  walk->names -= is_right.size() - walk->compared;
  found_ += walk->compared;
  plan();
}

std::map<std::string_view, SweepProgress> KeyScan::progress() const {
  std::map<std::string_view, SweepProgress> all;
  for (const auto& [fingerprint, walk] : walks_) {
    if (walk.progress.total == 0) continue;
    // Names that wait have not been dealt with.
    const auto waiting = static_cast<int64_t>(walk.names);
    all[fingerprint] = {
        std::max<int64_t>(std::min(walk.progress.seen, walk.progress.total) - waiting, 0),
        walk.progress.total};
  }
  return all;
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
