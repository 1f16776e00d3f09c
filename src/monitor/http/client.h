#pragma once

#include <string>

#include "base/url.h"

namespace lockstep::monitor {

struct Fetched {
  long status = 0;
  std::string body;
};

/// GETs `path` from the process that listens on `listen`, through no proxy. Throws Error
/// (unavailable) if nothing answers within five seconds.
Fetched fetch(Address listen, std::string_view path);

}  // namespace lockstep::monitor
