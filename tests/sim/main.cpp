// The deterministic simulator: see docs/simulator.md.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <span>

#include "base/errors.h"
#include "base/text.h"
#include "sim/run.h"

namespace lockstep::sim {
namespace {

constexpr std::string_view usage =
    R"(Usage: sim [--seed N] [--seeds COUNT] [--trace] [--without SAFEGUARD | --planted]

  --seed N             the first seed; alone, the only one
  --seeds COUNT        how many to run (1000)
  --trace              print every step; the same seed prints the same bytes
  --without SAFEGUARD  take one safeguard away
  --planted            take each away in turn, and count the seeds until it is missed
)";

struct Options {
  uint64_t first = 1;
  uint64_t count = 1000;
  bool traces = false;
  bool plants_each = false;
  Planted planted = Planted::nothing;
};

Options parse(std::span<char*> words) {
  Options options;
  std::optional<uint64_t> count;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view flag = words[i];
    const auto value = [&] { return std::string_view(++i < words.size() ? words[i] : ""); };
    const auto number = [&] {
      const auto found = parse_number<uint64_t>(value());
      if (!found) throw invalid("{} takes a number", flag);
      return *found;
    };
    if (flag == "--seed") {
      options.first = number();
      options.count = 1;
    } else if (flag == "--seeds") {
      count = number();
    } else if (flag == "--trace") {
      options.traces = true;
    } else if (flag == "--planted") {
      options.plants_each = true;
    } else if (flag == "--without") {
      const auto* found = std::ranges::find(planted_names, value());
      if (found == planted_names.end()) {
        throw invalid(
            "--without takes one of: {}",
            join(std::vector<std::string>(planted_names.begin(), planted_names.end()), ", "));
      }
      options.planted = static_cast<Planted>(found - planted_names.begin());
    } else {
      throw invalid("unknown flag {}", flag);
    }
  }
  options.count = count.value_or(options.plants_each ? 20'000 : options.count);
  return options;
}

bool find_planted(const Options& options) {
  bool found_all = true;
  for (size_t index = 1; index < planted_names.size(); ++index) {
    std::optional<std::string> violation;
    uint64_t tried = 0;
    while (!violation && tried < options.count) {
      violation = run(options.first + tried++, static_cast<Planted>(index), false).violation;
    }
    fmt::print("{:28} {:6} seeds: {}\n", planted_names.at(index), tried,
               violation.value_or("NOT FOUND"));
    found_all = found_all && violation;
  }
  return found_all;
}

bool run_seeds(const Options& options) {
  constexpr size_t most_shown = 20;
  const std::clock_t began = std::clock();
  Outcome total;
  size_t failed = 0;
  for (uint64_t seed = options.first; seed < options.first + options.count; ++seed) {
    const Outcome outcome = run(seed, options.planted, options.traces);
    total.simulated += outcome.simulated;
    total.faults += outcome.faults;
    total.saves += outcome.saves;
    if (!outcome.violation) {
      total.to_converge = std::max(total.to_converge, outcome.to_converge);
    } else if (++failed <= most_shown) {
      fmt::print("seed {}: VIOLATION at {}: {}\n", seed, format_duration(outcome.simulated),
                 *outcome.violation);
    }
  }
  const double seconds = std::chrono::duration<double>(total.simulated).count();
  fmt::print("{:.0f} simulated seconds, {} faults, {} checkpoints checked; settled within {}\n",
             seconds, total.faults, total.saves, format_duration(total.to_converge));
  fmt::print("sim: {} passed, {} failed\n", options.count - failed, failed);
  // On stderr, since stdout depends on the seeds alone.
  fmt::print(stderr, "{:.0f} simulated seconds a second of CPU\n",
             seconds * CLOCKS_PER_SEC / static_cast<double>(std::clock() - began + 1));
  return failed == 0;
}

}  // namespace
}  // namespace lockstep::sim

int main(int count, char** words) {
  using namespace lockstep::sim;
  try {
    const Options options = parse({words + 1, words + count});
    return (options.plants_each ? find_planted(options) : run_seeds(options)) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sim: %s\n\n%s", error.what(), std::string(usage).c_str());
    return 2;
  }
}
