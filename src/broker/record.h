#pragma once

#include <cstdint>
#include <string>

#include "base/time.h"

namespace lockstep::broker {

/// The longest that a call waits for a broker that is down, busy or full.
inline constexpr Duration timeout = 4s;

/// One message.
struct Record {
  std::string key;
  std::string value;
  uint64_t tag = 0;  ///< By which a consumer acknowledges it.
};

}  // namespace lockstep::broker
