#pragma once

#include <string>

#include "base/time.h"

namespace lockstep::monitor {

enum class AlertFormat { json, slack, dingtalk, alertmanager };

/// The [alert] section.
struct AlertOptions {
  std::string webhook;  ///< An http(s) URL, which is a secret. Empty: only the log.
  AlertFormat format = AlertFormat::json;
  /// A condition is over once it has stayed clear this long, so one that flaps alerts once.
  Duration settle = 10s;
  /// The least time between two posts. DingTalk mutes a robot that sends over 20 a minute.
  Duration gap = 4s;
};

}  // namespace lockstep::monitor
