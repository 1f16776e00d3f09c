#pragma once

#include <string>

#include "daemon/context.h"

namespace lockstep::daemon {

/// Chooses the active one among daemons with one config, by a key in Redis that expires. Two active
/// daemons are safe and only cost work, so when unsure both run.
class Standby {
 public:
  explicit Standby(LaneContext& context);
  /// Lets the next daemon take over at once.
  ~Standby();
  Standby(const Standby&) = delete;
  Standby& operator=(const Standby&) = delete;

  /// Takes or keeps the turn. Returns false if another daemon has it. Call it several times a
  /// second, but not while unable to work: then the turn expires, and the other daemon tries.
  bool claim();

 private:
  redis::Client& client_;
  std::string key_;
  std::string token_;
  bool held_ = false;
  TimePoint theirs_until_;
};

}  // namespace lockstep::daemon
