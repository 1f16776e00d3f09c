#include <utility>

#include "base/text.h"
#include "first_run/doctor/doctor.h"
#include "sources/mysql/joins/followed.h"

namespace lockstep::first_run {

std::shared_ptr<const rules::RuleSet> check_joins(const config::Config& config,
                                                  mysql::Connection& connection,
                                                  Findings& findings) {
  const rules::RuleSet& rules = *config.rules;
  joins::Plans plans = joins::read_plans(rules, connection, config.mysql.primary.database);
  for (const joins::QueryPlan& plan : plans) {
    const Severity severity = plan.is_select ? Severity::warning : Severity::problem;
    if (!plan.problem.empty()) findings.add({severity, "joins", plan.problem});
    for (const joins::SlowLookup& slow : joins::slow_lookups(rules, plan)) {
      findings.add({severity, "joins", slow.problem, slow.cure});
    }
  }
  for (const rules::RuleIndex rule : rules.all_rules()) {
    const std::vector<std::string> sentences = joins::describe(plans, rule);
    if (sentences.empty()) continue;
    findings.add({Severity::note, "joins", rules.describe(rule) + ": " + join(sentences, "; ")});
  }
  return joins::Followed(config.rules, std::move(plans)).rules();
}

}  // namespace lockstep::first_run
