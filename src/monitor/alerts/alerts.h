#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "base/alerts.h"
#include "monitor/alerts/options.h"

namespace lockstep::monitor {

/// Alerts that go to the log, and to the webhook if there is one. Destroying them waits for no
/// webhook. Throws `invalid` if the webhook is no http(s) URL.
std::unique_ptr<Alerts> make_alerts(const AlertOptions& options);

struct RaisedAlert {
  Alert alert;
  std::string subject;
  std::string message;
  WallClock::time_point since;
};

/// Passes every call on, and remembers which conditions hold now.
class RaisedAlerts : public Alerts {
 public:
  static constexpr size_t most_remembered = 256;

  explicit RaisedAlerts(std::unique_ptr<Alerts> next) : next_(std::move(next)) {}

  void raise(Alert alert, std::string_view subject, std::string_view message) override;
  void clear(Alert alert, std::string_view subject) override;

  /// The oldest first, each with its latest message.
  [[nodiscard]] std::vector<RaisedAlert> list() const;

 private:
  std::vector<RaisedAlert>::iterator find(Alert alert, std::string_view subject);

  std::unique_ptr<Alerts> next_;
  mutable std::mutex mutex_;
  std::vector<RaisedAlert> raised_;
};

}  // namespace lockstep::monitor
