#pragma once

#include <string>
#include <string_view>

#include "change/source.h"
#include "lane/sweep_plan.h"
#include "redis/slots.h"

namespace lockstep::lane {

/// A claim about the shard that stores it: in these slots, the keys of these templates are deleted
/// for every change before this position, but for the sweeps that are owed. A rewind of the shard
/// rewinds the claim with it.
struct Checkpoint {
  change::Position position;
  Templates templates;
  redis::SlotSet slots;
  SweepPlan sweeps;
  std::string replid;  ///< Of the server that it was written to. No other can use its SCAN cursor.

  bool operator==(const Checkpoint&) const = default;
};

std::string encode(const Checkpoint& checkpoint);

/// Throws `corrupt`. An early sweep comes back as owed finally, for its second request is lost.
Checkpoint decode_checkpoint(std::string_view text);

/// What `lockstep sweep` asks of a lane.
struct SweepOrder {
  enum class Action { start, pause, resume, cancel };

  Action action;
  Templates templates;  ///< To start.
};

std::string encode(const SweepOrder& order);

/// Throws `corrupt`.
SweepOrder decode_sweep_order(std::string_view text);

}  // namespace lockstep::lane
