#include "lane/slot_ledger.h"

namespace lockstep::lane {
namespace {

// Cuts `slots` out of the checkpoints and returns the pieces.
std::vector<Checkpoint> extract(std::vector<Checkpoint>& checkpoints, const redis::SlotSet& slots) {
  std::vector<Checkpoint> pieces;
  for (Checkpoint& checkpoint : checkpoints) {
    if ((checkpoint.slots & slots).none()) continue;
    pieces.emplace_back(checkpoint).slots &= slots;
    checkpoint.slots &= ~slots;
  }
  std::erase_if(checkpoints, [](const Checkpoint& checkpoint) { return checkpoint.slots.none(); });
  return pieces;
}

}  // namespace

void Handovers::post(Checkpoint checkpoint) { posted_.push_back(std::move(checkpoint)); }

std::vector<Checkpoint> Handovers::take(const redis::SlotSet& owned) {
  return extract(posted_, owned);
}

std::vector<Checkpoint> SlotLedger::observe(const redis::NodeState& node, const Checkpoint& last) {
  owned_ = node.owned;
  migrating_ = node.migrating;
  vouched_ &= owned_;

  redis::SlotSet newly_leaving = last.slots & (migrating_ | ~owned_);
  for (const Checkpoint& earlier : leaving_) newly_leaving &= ~earlier.slots;
  if (newly_leaving.any()) leaving_.emplace_back(last).slots = newly_leaving;

  extract(leaving_, owned_ & ~migrating_);  // These migrations were called off.
  return extract(leaving_, ~owned_);
}

void SlotLedger::note_sweeps(const Templates& unfinished) {
  for (Checkpoint& handover : leaving_) {
    handover.sweeps.owed.insert(unfinished.begin(), unfinished.end());
  }
}

}  // namespace lockstep::lane
