#include "lane/sweep_plan.h"

#include <utility>

namespace lockstep::lane {

void SweepPlan::request(const Templates& templates, bool is_final) {
  if (templates.empty()) return;
  owed.insert(templates.begin(), templates.end());
  if (!is_final) return;
  owed_finally = true;
  if (pass && pass->early) {
    owed.merge(pass->templates);
    pass.reset();
  }
}

void SweepPlan::start_pass() {
  pass = Pass{.templates = std::exchange(owed, {}), .early = !std::exchange(owed_finally, false)};
}

void SweepPlan::cancel() { *this = SweepPlan(); }

Templates SweepPlan::unfinished() const {
  Templates all = owed;
  if (pass) all.insert(pass->templates.begin(), pass->templates.end());
  return all;
}

}  // namespace lockstep::lane
