#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace lockstep::lane {

/// Decides which of the daemons with one config is active. No I/O.
///
/// The active one rewrites a key, its *lease*, several times a second. Another takes over when it
/// has seen no new value there for 2 s. The key has no TTL, and its absence proves nothing, since a
/// full Redis evicts keys. Two active daemons are safe and only cost work, so when unsure both run.
class Standby {
 public:
  static constexpr Duration period = 250ms;
  /// What a daemon leaves in its lease as it stops.
  static constexpr std::string_view released = "released";

  /// Of the daemon's own pipeline, while it is active.
  enum class Health { working, failing };

  /// In one step: read the key, and write `value` if it holds `released`, `replaces` (empty for a
  /// missing key), or a value that starts with `holder`.
  struct Claim {
    std::string holder;
    std::string value;
    std::string replaces;
  };
  struct Answer {
    bool written = false;
    std::string found;  ///< Empty if the key was missing.
  };

  explicit Standby(std::string_view token);

  /// Call it once a period. Nothing if the daemon cannot work, and so lets the other one try.
  std::optional<Claim> claim(Health health, TimePoint now, WallClock::time_point wall);
  /// Nothing if Redis did not answer.
  void on(const std::optional<Answer>& answer, TimePoint now, WallClock::time_point wall);

  [[nodiscard]] bool is_active() const { return active_; }
  /// Whether another daemon has been seen alive, and not only its last lease.
  [[nodiscard]] bool has_met_another() const { return met_another_; }
  [[nodiscard]] const std::string& holder() const { return holder_; }

 private:
  std::string holder_;
  uint64_t claims_ = 0;
  bool active_ = false;
  bool met_another_ = false;
  TimePoint starting_until_;
  std::string theirs_;
  bool is_missing_ = true;
  TimePoint theirs_until_ = TimePoint::min();
};

}  // namespace lockstep::lane
