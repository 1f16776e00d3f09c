#include <fmt/core.h>

#include <utility>

#include "base/text.h"
#include "first_run/doctor/doctor.h"
#include "sources/mysql/joins/followed.h"

namespace lockstep::first_run {
namespace {

void check_lookups(const rules::RuleSet& rules, const joins::QueryPlan& plan, Findings& findings) {
  for (const query::Watch& watch : plan.watches) {
    for (const query::Route& route : watch.routes) {
      if (!route.lookup) continue;
      for (const query::Lookup::Step& step : route.lookup->steps) {
        if (step.indexed) continue;
        findings.add({plan.is_select ? Severity::warning : Severity::problem, "joins",
                      fmt::format("{}: each change of {} reads all of {}, for lack of an index",
                                  rules.describe(plan.rule), watch.table.text(), step.table.text()),
                      query::cure_for(step)});
      }
    }
  }
}

}  // namespace

std::shared_ptr<const rules::RuleSet> check_joins(const config::Config& config,
                                                  mysql::Connection& connection,
                                                  Findings& findings) {
  const rules::RuleSet& rules = *config.rules;
  joins::Plans plans = joins::read_plans(rules, connection, config.mysql.primary.database);
  for (const joins::QueryPlan& plan : plans) {
    if (!plan.problem.empty()) {
      findings.add({plan.is_select ? Severity::warning : Severity::problem, "joins", plan.problem});
    }
    check_lookups(rules, plan, findings);
  }
  for (const rules::RuleIndex rule : rules.all_rules()) {
    const std::vector<std::string> sentences = joins::describe(plans, rule);
    if (sentences.empty()) continue;
    findings.add({Severity::note, "joins", rules.describe(rule) + ": " + join(sentences, "; ")});
  }
  return joins::Followed(config.rules, std::move(plans)).rules();
}

}  // namespace lockstep::first_run
