#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

namespace lockstep::lane {

/// Templates, by their fingerprints.
using Templates = std::set<std::string>;

/// The sweeps that one shard owes.
///
/// A request is served only by a pass that starts after it. It is made twice, like any delete:
/// early, and finally once the second delete is due. The final one restarts a pass that was only
/// early, so that a large cache is not emptied twice.
struct SweepPlan {
  /// One walk over the shard's databases, in ascending order.
  struct Pass {
    Templates templates;
    bool early = false;
    uint16_t database = 0;
    std::string cursor = "0";

    bool operator==(const Pass&) const = default;
  };

  Templates owed;
  bool owed_finally = false;
  std::optional<Pass> pass;
  bool paused = false;

  void request(const Templates& templates, bool is_final);
  /// Turns what is owed into a pass. There must be none yet.
  void start_pass();
  void cancel();

  [[nodiscard]] bool idle() const { return owed.empty() && !pass; }
  [[nodiscard]] Templates unfinished() const;

  bool operator==(const SweepPlan&) const = default;
};

}  // namespace lockstep::lane
