#include <fmt/core.h>

#include <algorithm>

#include "first_run/doctor/doctor.h"
#include "values/context.h"
#include "values/table_walk.h"

namespace lockstep::first_run {
namespace {

using values::ValueRule;

/// The first table that the server would read whole for one key.
std::optional<std::string> table_without_index(const values::Select& select,
                                               mysql::Connection& connection) {
  const std::vector<mysql::Parameter> examples(select.parameters().size(), std::string_view("1"));
  mysql::Result plan;
  try {
    plan = connection.execute("EXPLAIN FORMAT=TRADITIONAL " + select.sql(), examples);
  } catch (const mysql::SqlError& error) {
    if (error.kind() == Error::Kind::unavailable) throw;
    return std::nullopt;  // A view's plan takes a grant that nothing else needs.
  }
  for (size_t row = 0; row < plan.rows.size(); ++row) {
    const auto cell = [&](std::string_view name) {
      return plan.text(row, std::ranges::find(plan.columns, name) - plan.columns.begin());
    };
    const bool reads_all = cell("type") == "ALL" || cell("type") == "index";
    if (reads_all && cell("possible_keys").empty() && !cell("table").starts_with('<')) {
      return cell("table");
    }
  }
  return std::nullopt;
}

void check_index(const ValueRule& value, mysql::Connection& connection, Findings& findings) {
  if (value.select().parameters().empty()) return;
  if (const auto table = table_without_index(value.select(), connection)) {
    findings.add({Severity::warning, "select",
                  fmt::format("the select of {} reads all of {} for a key, and the running audit "
                              "runs it every second",
                              value.describe(), *table),
                  "Index the columns that it compares, or set audits_per_second = 0 under [sync]"});
  }
}

void check_walks(const ValueRule& value, mysql::Connection& connection, Findings& findings) {
  for (const mysql::TableName& table : values::tables_of(value, connection)) {
    try {
      const values::TableWalk checked(value, table, connection);
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::unavailable) throw;
      findings.add({value.spec().rewrite_every ? Severity::problem : Severity::warning, "select",
                    fmt::format("{} cannot be warmed: {}", value.describe(), error.what())});
    }
  }
}

}  // namespace

void check_selects(const config::Config& config, const std::set<rules::RuleIndex>& sound,
                   Findings& findings) {
  for (const values::ValueSpec& spec : config.values.specs) {
    if (!sound.contains(spec.rule)) continue;
    findings.attempt("select", [&] {
      const ValueRule value(*config.rules, spec);
      values::Loader loader(config.mysql.primary, {});
      loader.check(value);
      check_index(value, loader.connection(), findings);
      check_walks(value, loader.connection(), findings);
    });
  }
}

}  // namespace lockstep::first_run
