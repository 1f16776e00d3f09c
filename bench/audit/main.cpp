// warm, audit and the cost of watching sync, on servers of its own: bench_audit [--quick|cost]

#include "base/errors.h"
#include "stand.h"

int main(int argc, char** argv) try {
  using namespace lockstep::bench;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const bool quick = words == std::vector<std::string>{"--quick"};
  const bool only_cost = words == std::vector<std::string>{"cost"};
  if (!quick && !only_cost && !words.empty()) throw lockstep::invalid("give --quick, or cost");
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  Stand stand;
  if (!only_cost) measure_speed(stand, quick ? 10'000 : 1'000'000);
  measure_cost(stand, quick ? 10'000 : 1'000'000);
} catch (const std::exception& error) {
  fmt::print(stderr, "bench_audit: {}\n", error.what());
  return 1;
}
