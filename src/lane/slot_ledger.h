#pragma once

#include <vector>

#include "lane/checkpoint.h"
#include "redis/node_state.h"

// When a cluster's slot moves, its keys arrive in whatever state the old shard had them. So the old
// lane hands over a checkpoint from before the move began, and the new lane replays from there.
// Slots that come with no such checkpoint are swept.
namespace lockstep::lane {

/// Checkpoints of slots that have moved, until their new lanes take them.
class Handovers {
 public:
  void post(Checkpoint checkpoint);
  /// Takes what concerns these slots.
  std::vector<Checkpoint> take(const redis::SlotSet& owned);

 private:
  std::vector<Checkpoint> posted_;
};

/// Which slots one lane's checkpoint may speak for.
class SlotLedger {
 public:
  /// Takes note of what the shard now has. `last` is its stored checkpoint. Returns what to hand
  /// over for the slots that have left.
  std::vector<Checkpoint> observe(const redis::NodeState& node, const Checkpoint& last);

  /// A sweep that runs while a slot moves can miss its keys on both sides, so the new lane owes it.
  void note_sweeps(const Templates& unfinished);

  /// Says that the lane's position and sweeps now cover these slots.
  void vouch(const redis::SlotSet& slots) { vouched_ |= slots & owned_; }

  void distrust() { vouched_.reset(); }

  [[nodiscard]] const redis::SlotSet& owned() const { return owned_; }
  [[nodiscard]] redis::SlotSet unvouched() const { return owned_ & ~vouched_; }
  /// For the checkpoint. A migrating slot is left out: some of its keys are beyond a replay's
  /// reach.
  [[nodiscard]] redis::SlotSet settled() const { return vouched_ & ~migrating_; }

 private:
  redis::SlotSet owned_;
  redis::SlotSet migrating_;
  redis::SlotSet vouched_;
  std::vector<Checkpoint> leaving_;  // For migrating slots, from before they began to.
};

}  // namespace lockstep::lane
