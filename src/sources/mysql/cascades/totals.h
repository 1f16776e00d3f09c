#pragma once

#include <cstdint>

namespace lockstep::cascades {

/// Of this process's live streams, since it started.
struct Totals {
  uint64_t resolved = 0;  ///< Parent rows for which every child's key was found.
  uint64_t swept = 0;     ///< Those for which some rule was swept.
  uint64_t snapshots = 0;
};

Totals totals();

}  // namespace lockstep::cascades
