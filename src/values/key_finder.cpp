#include "values/key_finder.h"

#include <algorithm>
#include <set>

#include "daemon/shards.h"
#include "values/loader.h"

namespace lockstep::values {
namespace {

std::vector<const rules::Pattern*> patterns_of(const Context& context,
                                               const std::vector<rules::RuleIndex>& chosen) {
  std::vector<const rules::Pattern*> patterns;
  for (const rules::Pattern& pattern : context.rules().patterns()) {
    if (std::ranges::find(chosen, pattern.rule) != chosen.end()) patterns.push_back(&pattern);
  }
  return patterns;
}

// A page can hold more than was asked for.
bool hand_over(const rules::KeyBatch& found, const Pace& pace, const OnKeys& on_keys) {
  rules::KeyBatch some;
  for (size_t i = 0; i < found.size(); ++i) {
    some.add(found[i]);
    if (i + 1 < found.size() && some.size() < pace.pacer.step(most_keys_a_batch)) continue;
    if (!wait_turn(pace.pacer, some.size(), pace.stop)) return false;
    on_keys(some);
    some.clear();
  }
  return !pace.stop.stop_requested();
}

}  // namespace

bool scan_keys(const Context& context, const std::vector<rules::RuleIndex>& chosen,
               const Pace& pace, const OnKeys& on_keys) {
  constexpr size_t page = most_keys_a_batch - 20;
  lane::Templates templates;
  for (const rules::Pattern* pattern : patterns_of(context, chosen)) {
    templates.insert(pattern->fingerprint);
  }
  const std::string& prefix = context.setup().sync.prefix;
  // Only a job that was given no limit may scan faster than a sweep.
  const bool limited = pace.pacer.step(SIZE_MAX) != SIZE_MAX;
  Pacer scans(limited ? context.setup().sync.sweep.scans_per_second : 0);
  try {
    for (daemon::LinkedShard& shard :
         daemon::link_shards(context.redis().topology(), prefix, pace.stop)) {
      for (daemon::ShardScan scan(context.rules(), prefix, templates); !scan.finished();) {
        rules::KeyBatch found;
        if (!wait_turn(scans, scans.step(page), pace.stop)) return false;
        scan.advance(shard.link, scans.step(page), found);
        if (!hand_over(found, pace, on_keys)) return false;
      }
    }
  } catch (const Error&) {
    if (!pace.stop.stop_requested()) throw;
    return false;
  }
  return true;
}

KeySampler::KeySampler(const Context& context, const std::vector<rules::RuleIndex>& chosen,
                       const std::stop_token& stop)
    : context_(context), patterns_(patterns_of(context, chosen)) {
  std::erase_if(patterns_,
                [](const rules::Pattern* pattern) { return pattern->field_glob.has_value(); });
  std::set<uint16_t> databases;
  for (const rules::Pattern* pattern : patterns_) databases.insert(pattern->database);
  for (const uint16_t database : databases) {
    redis::Topology& topology = context.redis(database).topology();
    const auto layout = topology.refresh(stop);
    shards_ = std::max<size_t>(layout->shards.size(), 1);
    for (const redis::Shard& shard : layout->shards) {
      sources_.push_back({topology.connect(shard.master, stop), database});
    }
  }
}

void KeySampler::draw(size_t count, rules::KeyBatch& found) {
  for (Source& source : sources_) {
    for (size_t i = 0; i < count; i += shards_) source.connection.append({"RANDOMKEY"});
    while (source.connection.pending() > 0) {
      const redis::Reply key = source.connection.read().checked();
      if (key.is_nil() || context_.is_off_limits(key.text)) continue;
      const auto owner = std::ranges::find_if(patterns_, [&](const rules::Pattern* pattern) {
        return pattern->database == source.database && pattern->matches(key.text);
      });
      if (owner == patterns_.end()) continue;
      found.add({.name = key.text, .database = source.database, .rule = (*owner)->rule});
    }
  }
}

}  // namespace lockstep::values
