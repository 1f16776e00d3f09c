#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "lane/lane.h"

namespace lockstep::lane {

/// A lane on a shard that answers at once. It holds the keys; a fixture adds the other actions.
struct InstantShard : testing::Test {
  virtual void carry_out(const Action& action) = 0;

  void run_for(Duration duration) {
    for (const TimePoint end = now + duration;;) {
      const Action action = lane->next(now);
      if (const auto* wait = std::get_if<action::Wait>(&action)) {
        now = std::min(wait->until, end);
        if (wait->until > end) return;
      } else {
        carry_out(action);
      }
    }
  }

  void perform(const action::Erase& erase) {
    event::Erased erased;
    for (const rules::Key& key : erase.keys) {
      if (key.name == denied) {
        erased.refused.push_back(key);
      } else {
        cached.erase(std::string(key.name));
      }
    }
    lane->on(erased, now);
  }

  void perform(const ScanRequest& request) {
    const size_t first = std::stoul(request.cursor);
    const size_t end = std::min(first + request.count, order.size());
    ScanPage page{end == order.size() ? "0" : std::to_string(end)};
    if (request.asks_size) page.database_size = std::ssize(cached);
    for (size_t i = first; i < end; ++i) {
      if (cached.contains(order[i])) page.names.push_back(order[i]);
    }
    scanned += end - first;
    passes += first == 0 ? 1 : 0;
    lane->on(page, now);
  }

  std::optional<Pacer> deletes;
  Pacer sweep_deletes{1000};
  std::optional<Settings> settings;
  std::optional<Lane> lane;
  TimePoint now = TimePoint() + 1h;

  std::vector<std::string> order;  ///< In which a scan meets the keys.
  std::set<std::string> cached;
  std::string denied;
  size_t scanned = 0;
  int passes = 0;
};

}  // namespace lockstep::lane
