#include <cstdint>
#include <cstdlib>

#include "query/syntax.h"
#include "unit/query/shop_definitions.h"

// Any input must be refused with an Error, or give a plan whose routes all end in the key's column.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lockstep;
  query::Plan plan;
  try {
    plan = test::plan_in_shop({reinterpret_cast<const char*>(data), size});
  } catch (const Error&) {
    return 0;
  }
  for (const query::Watch& watch : plan) {
    if (query::describe(watch).empty()) std::abort();
    for (const query::Route& route : watch.routes) {
      if ((route.lookup ? route.lookup->result : route.values).size() != 1) std::abort();
      if (!route.lookup) continue;
      const std::vector rows(2, std::vector<std::string>(route.values.size(), "1"));
      if (route.lookup->sql(rows, 1).empty()) std::abort();
      const std::vector<std::optional<std::string>> last{"1"};
      if (route.lookup->page_sql(rows, 1, last).empty()) std::abort();
    }
  }
  return 0;
}
