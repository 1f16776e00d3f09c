#pragma once

#include <string>

#include "lane/standby.h"
#include "redis/client.h"

namespace lockstep::daemon {

/// Runs a claim on the key. Nothing if Redis does not answer soon.
std::optional<lane::Standby::Answer> run_claim(redis::Client& client, const std::string& key,
                                               const lane::Standby::Claim& claim);

/// Drives a lane::Standby against the key in Redis by which daemons choose the active one.
class Lease {
 public:
  Lease(redis::Client& client, std::string key);
  /// Lets the next daemon take over at once.
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  /// Takes or keeps it, and returns whether this daemon is to be active. Call it every period.
  bool claim(bool is_working);
  [[nodiscard]] bool has_met_another() const { return standby_.has_met_another(); }

 private:
  redis::Client& client_;
  std::string key_;
  lane::Standby standby_;
};

}  // namespace lockstep::daemon
