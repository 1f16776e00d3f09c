#pragma once

#include <map>
#include <string>

#include "sources/mysql/client/options.h"

namespace lockstep::daemon {

/// What deferred writes may do, and as whom.
struct WorkerOptions {
  mysql::Options database;  ///< The worker's own account. Its schema holds `lockstep_applied`.
  std::map<std::string, std::string> statements;  ///< SQL by name.
};

}  // namespace lockstep::daemon
