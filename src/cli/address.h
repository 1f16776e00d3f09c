#pragma once

#include <optional>

#include "base/log.h"
#include "cli/command.h"
#include "monitor/http/options.h"

namespace lockstep::cli {

/// Sets `address` if --address is given. Logs why, and returns false, if it is wrong.
inline bool read_address(const Invocation& invocation, std::optional<Address>& address) {
  try {
    if (const auto given = invocation.text("--address")) address = monitor::parse_listen(*given);
    return true;
  } catch (const Error& error) {
    log::error("--address: {}", error.what());
    return false;
  }
}

}  // namespace lockstep::cli
