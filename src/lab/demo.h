#pragma once

#include <stop_token>

namespace lockstep::lab {

/// Prints how a row's key goes, and then a join's, on a stage of its own. Throws Error.
void run_demo(const std::stop_token& stop);

}  // namespace lockstep::lab
