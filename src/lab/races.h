#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "lab/stage.h"
#include "lab/strategy.h"

namespace lockstep::lab {

class Trial;

/// A way for things to go wrong. Its scripts know nothing of strategies: all play the same ones.
struct Race {
  /// Forces one interleaving, and returns the stock that the database must then hold.
  using Script = int (*)(Trial&);

  std::string_view name;
  std::string_view story;
  std::vector<Script> scripts;
};

std::span<const Race> races();

/// What was seen when a strategy met a race.
struct Cell {
  Strategy strategy;
  const Race* race = nullptr;
  bool stale = false;
  Timeline timeline;  ///< Of the first script that ended stale, or else of the last.
};

/// Every strategy through every race, strategy by strategy.
std::vector<Cell> run_races(Stage& stage);

}  // namespace lockstep::lab
