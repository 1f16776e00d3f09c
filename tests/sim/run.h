#pragma once

#include <optional>
#include <string>

#include "sim/world.h"

namespace lockstep::sim {

struct Outcome {
  Duration simulated{};
  Duration to_converge{};  ///< From when the faults had healed.
  size_t faults = 0;
  size_t saves = 0;
  std::optional<std::string> violation;
};

/// Runs one seed: readers, writers and faults, and then calm until all is settled.
Outcome run(uint64_t seed, Planted planted, bool traces);

}  // namespace lockstep::sim
