#pragma once

#include <memory>
#include <stop_token>

#include "daemon/deferred/worker_options.h"
#include "queue/targets.h"

namespace lockstep::daemon {

/// Applies each write in one transaction with a row in `lockstep_applied` that holds its id.
/// Throws `invalid` for a wrong account or statement; a database that is down is only logged.
/// `stop` cancels the running statement.
std::unique_ptr<queue::Applier> make_applier(const WorkerOptions& options, std::stop_token stop);

}  // namespace lockstep::daemon
