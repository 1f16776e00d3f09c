#include "config/sections.h"
#include "query/syntax.h"
#include "rules/glob.h"
#include "rules/table_name.h"
#include "rules/template.h"

// RuleSet checks all of this again. Parsing each piece here ties an error to its line.
namespace lockstep::config {
namespace {

rules::SweepPolicy read_policy(const Section& section) {
  rules::SweepPolicy policy;
  for (size_t cause = 0; cause < rules::sweep_cause_names.size(); ++cause) {
    if (const auto action = section.choice(rules::sweep_cause_names[cause], {"sweep", "warn"})) {
      policy[static_cast<rules::SweepCause>(cause)] = static_cast<rules::SweepAction>(*action);
    }
  }
  return policy;
}

std::string checked_template(const std::string& text) {
  std::vector<rules::Input> inputs;
  return rules::Template::parse(text, inputs).text;
}

rules::RuleSpec read_rule(const Section& section) {
  section.require("table", R"("shop.product")");
  section.require("keys", R"(["product:${id}"])");
  rules::RuleSpec rule{.database = section.integer("database", 0, UINT16_MAX),
                       .separator = section.text("separator"),
                       .policy = read_policy(section.section("on")),
                       .origin = section.origin()};
  section.with_text("table", [&](const std::string& text) {
    const rules::TableName checked(text);
    rule.table = text;
  });
  section.with_each_text(
      "keys", [&](const std::string& text) { rule.keys.push_back(checked_template(text)); });
  section.with_text("field", [&](const std::string& text) { rule.field = checked_template(text); });
  section.with_each_text("columns", [&](const std::string& name) { rule.columns.push_back(name); });
  if (section.has("columns") && rule.columns.empty()) {
    section.fail("columns", "is empty: name a column, or leave it out so that all of them matter");
  }
  section.with_each_text("depends_on", [&](const std::string& sql) {
    query::parse(sql);
    rule.depends_on.push_back(sql);
  });
  rule.select = section.text("select");
  return rule;
}

}  // namespace

rules::RuleSetSpec read_rules(const Section& top, const redis::Options& redis) {
  rules::RuleSetSpec spec{.policy = read_policy(top.section("sweep").section("on")),
                          .database = static_cast<uint16_t>(redis.database)};
  for (const Section& rule : top.sections("rule")) spec.rules.push_back(read_rule(rule));
  if (top.section("sweep").has("isolated_tables")) spec.isolated_tables.clear();
  top.section("sweep").with_each_text("isolated_tables", [&](const std::string& text) {
    const rules::TableName checked(text);
    spec.isolated_tables.push_back(text);
  });
  top.section("redis").with_each_text("protect", [&](const std::string& glob) {
    rules::glob_expression(glob);
    spec.protect.push_back(glob);
  });
  return spec;
}

}  // namespace lockstep::config
