#pragma once

#include "daemon/lane.h"
#include "daemon/sweeper.h"
#include "lane/schedule.h"

namespace lockstep::daemon {

/// A lane's work over one connection. It trusts nothing from before that connection but the
/// checkpoint that it reads through it.
class Session {
 public:
  Session(Lane& lane, redis::Connection connection);

  /// Reads the checkpoint and asks for the replay from there. `is_first` if the lane has been
  /// there since the daemon became active, and has had no session.
  void begin(bool is_first);

  /// Returns when the daemon stops. Throws Error when the shard fails.
  void run(const std::stop_token& stop);

 private:
  std::optional<lane::Checkpoint> load(const change::Position& otherwise);
  std::optional<lane::Checkpoint> load_share(const std::string& share);
  void replay_from(change::Position position);
  void sweep(rules::SweepCause cause, std::string reason, const lane::Templates& templates);
  void sweep_new_templates(const lane::Checkpoint& checkpoint);

  void delete_next(TimePoint now);
  void note_progress(const lane::Job& job);
  void publish(TimePoint now);

  void tick(TimePoint now);
  void observe(const redis::NodeState& node);
  void claim_slots(TimePoint now);
  size_t obey_orders(const std::string& share);
  void obey(const lane::SweepOrder& order);
  void save();

  Lane& lane_;
  LaneContext& context_;
  ShardLink link_;
  Eraser eraser_;
  Sweeper sweeper_;
  lane::Schedule schedule_;
  lane::SlotLedger ledger_;
  change::Position safe_position_;  // The schedule's, unless failed deletes hold it back.
  lane::Checkpoint stored_;
  int failed_saves_ = 0;
  TimePoint next_tick_;
  redis::SlotSet overdue_;  // Swept at `overdue_at_`, unless a handover covers them first.
  TimePoint overdue_at_;
  TimePoint replay_reached_;  // The moment whose changes the replay has got to.
  std::optional<TimePoint>
      finishing_;  // Once the daemon stops: until when second deletes are made.
  std::vector<rules::Key> keys_;
};

}  // namespace lockstep::daemon
