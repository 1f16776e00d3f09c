#include "audit/sweep_check.h"

#include "audit/difference.h"
#include "base/log.h"
#include "values/cached.h"
#include "values/pace.h"

namespace lockstep::audit {
namespace {

// A locked table or a dead server must not cost each batch a timeout.
constexpr Duration rest_after_failure = 1min;

// A query is paced as for at least this many keys, so that a scan's thin pages gather.
constexpr size_t least_keys_booked = 50;

}  // namespace

void SweepCheck::run(const std::stop_token& stop) {
  values::Loader loader(context_.setup().mysql, stop);
  TimePoint rests_until;
  while (const auto entry = waiting_.take(stop)) {
    const auto& [keys, answer] = *entry;
    std::vector<bool> is_right(keys.names.size());
    try {
      if (Clock::now() >= rests_until) is_right = check(loader, keys, stop);
    } catch (const Error& error) {
      if (stop.stop_requested()) return;
      log::warn("the sweep cannot compare keys, and deletes them all: {}", error.what());
      rests_until = Clock::now() + rest_after_failure;
    }
    answer(std::move(is_right));
  }
}

std::vector<bool> SweepCheck::check(values::Loader& loader, const lane::Comparison& keys,
                                    const std::stop_token& stop) {
  std::vector<bool> is_right(keys.names.size());
  const auto value = std::ranges::find(
      context_.values(), keys.rule, [](const values::ValueRule& one) { return one.spec().rule; });
  if (value == context_.values().end() || loader.batch_size(*value) < values::most_keys_a_batch) {
    return is_right;
  }
  std::vector<values::Target> targets;
  std::vector<size_t> places;
  for (size_t i = 0; i < keys.names.size(); ++i) {
    if (auto target = value->target_of(keys.names[i])) {
      targets.push_back(std::move(*target));
      places.push_back(i);
    }
  }
  values::wait_turn(loads_, std::max(targets.size(), least_keys_booked), stop);
  const std::vector<values::Cached> cached = values::read_cached(context_, *value, targets);
  const std::vector<values::Loaded> loaded = loader.load(*value, targets);
  for (size_t i = 0; i < targets.size(); ++i) {
    // A lease or a refresh must go: its reader may have loaded an old row.
    is_right[places[i]] = cached[i].state == values::Cached::State::served &&
                          !cached[i].may_be_refreshing && loaded[i].problem.empty() &&
                          !difference(value->spec().format, value->select().is_ordered(),
                                      cached[i].content, loaded[i].content);
  }
  return is_right;
}

}  // namespace lockstep::audit
