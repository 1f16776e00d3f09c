#pragma once

#include "daemon/daemon.h"

namespace lockstep::daemon {

/// Raises or clears the alert.
void report_lag(Duration lag, const SyncOptions& options, Alerts& alerts);

/// Turns the daemon's status into log lines and alerts.
class Reporter {
 public:
  explicit Reporter(const DaemonParts& parts) : parts_(parts) {}

  void report(const Status& status, TimePoint now);

 private:
  void report_progress(const Status& status, TimePoint now);

  const DaemonParts& parts_;
  bool said_ready_ = false;
  bool said_standby_ = false;
  Totals reported_;
  TimePoint reported_at_ = Clock::now();
};

}  // namespace lockstep::daemon
