#pragma once

#include <atomic>
#include <mutex>

#include "base/pacer.h"
#include "daemon/daemon.h"
#include "lane/sweep_plan.h"
#include "redis/client.h"

namespace lockstep::daemon {

/// What all lanes of a daemon share.
struct LaneContext {
  explicit LaneContext(const DaemonParts& daemon_parts);

  /// Runs `change` on the totals, under their lock.
  template <typename Change>
  void count(const Change& change) {
    const std::scoped_lock lock(totals_mutex);
    change(totals);
  }

  const DaemonParts& parts;
  const lane::Templates templates;
  redis::Client client;
  Pacer deletes;
  Pacer sweep_deletes;
  /// Set once the checks at start have passed. From then on, what Redis refuses is an outage.
  std::atomic<bool> has_started = false;
  std::mutex totals_mutex;
  Totals totals;
};

lane::Templates templates_of(const rules::RuleSet& rules, std::span<const rules::RuleIndex> chosen);

}  // namespace lockstep::daemon
