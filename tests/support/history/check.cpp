// Prints each violation in the history on stdin, and exits with 1 if there is any:
//
//     history_check read-your-writes|linearizability

#include <iostream>
#include <sstream>

#include "support/history/history.h"

int main(int argc, char** argv) {
  using namespace lockstep::history;
  const std::string_view promise = argc == 2 ? argv[1] : "";
  if (promise != "read-your-writes" && promise != "linearizability") return 2;
  std::ostringstream lines;
  lines << std::cin.rdbuf();
  const std::vector<std::string> found =
      violations(parse(lines.str()), promise == "linearizability" ? Promise::linearizability
                                                                  : Promise::read_your_writes);
  for (const std::string& violation : found) std::cout << violation << '\n';
  return found.empty() ? 0 : 1;
}
