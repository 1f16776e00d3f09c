#pragma once

#include <map>

#include "daemon/eraser.h"
#include "daemon/key_scan.h"
#include "lane/checkpoint.h"

namespace lockstep::daemon {

/// Carries out one shard's sweeps in small, paced steps between the lane's other work.
class Sweeper {
 public:
  Sweeper(LaneContext& context, std::string shard, ShardLink& link, Eraser& eraser);

  /// Takes over a checkpoint's plan.
  void restore(lane::SweepPlan plan);

  /// Owes a sweep of the request's rules, but for those whose policy is to warn. A request that
  /// is not final must be made again, as a `repeat`.
  void request(const change::SweepRequest& request, bool is_final, bool repeat);
  /// Owes what a checkpoint owed, or an operator asks for, whatever the policy.
  void owe(const lane::Templates& templates, bool is_final);
  void set_paused(bool paused) { plan_.paused = paused; }
  void cancel();

  /// Does one step, if one is due.
  void work(TimePoint now);
  [[nodiscard]] TimePoint next_due() const;
  [[nodiscard]] const lane::SweepPlan& plan() const { return plan_; }
  /// Templates whose final request is still to come.
  [[nodiscard]] const lane::Templates& awaited() const { return awaited_; }

 private:
  void erase_found();
  void finish_pass();
  void abandon_scan();
  bool may_say(const std::string& line);

  LaneContext& context_;
  std::string shard_;
  ShardLink& link_;
  Eraser& eraser_;
  Pacer scans_;
  lane::SweepPlan plan_;
  lane::Templates awaited_;
  std::optional<KeyScan> scan_;
  rules::KeyBatch found_;
  size_t found_done_ = 0;
  TimePoint resume_at_;
  size_t unreported_ = 0;
  bool announced_ = false;
  std::map<std::string, TimePoint> said_at_;
};

}  // namespace lockstep::daemon
