#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "base/alerts.h"
#include "daemon/service.h"

namespace lockstep::daemon {

/// Runs a service, and replaces it at each reload. If the new one fails its checks, the last one
/// that passed them is made again.
class Supervisor {
 public:
  /// May throw Error, which counts as a failed check.
  using Make = std::function<std::unique_ptr<Service>(const std::stop_token&)>;

  explicit Supervisor(Make first) : proven_(std::move(first)) {}

  /// Safe from any thread.
  void reload(Make next);

  /// As Service::run().
  void run(const std::stop_token& stop);

  /// As run(), for one primary of several: its faults must not end the others, so it raises an
  /// alert and tries again.
  void keep_running(const std::string& primary, Alerts& alerts, const std::stop_token& stop);

  /// The last fault that keep_running() met. Safe from any thread.
  [[nodiscard]] std::string problem() const;

 private:
  void run_once(const std::stop_token& stop);

  Make proven_;
  bool started_ = false;  // The service that has ended had got past its checks.
  mutable std::mutex mutex_;
  Make offered_;
  std::stop_source current_;
  std::string problem_;
};

}  // namespace lockstep::daemon
