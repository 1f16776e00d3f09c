#pragma once

#include <stop_token>

#include "daemon/status.h"

namespace lockstep::daemon {

/// Something that runs and has a status: the daemon, the publisher or a worker.
class Service {
 public:
  virtual ~Service() = default;

  /// Runs until stopped. Outages are waited out. Throws Error for what an operator must mend.
  virtual void run(const std::stop_token& stop) = 0;

  /// Whether it has got past its checks of the config. Safe from any thread, as is status().
  [[nodiscard]] virtual bool has_started() const = 0;
  [[nodiscard]] virtual Status status() const = 0;
};

}  // namespace lockstep::daemon
