#include "sources/messages/formats/reader.h"

#include <algorithm>
#include <deque>

#include "base/errors.h"
#include "base/text.h"
#include "rules/rule.h"
#include "sources/messages/formats/dialect.h"
#include "sources/messages/formats/patterns.h"
#include "sources/messages/formats/rule_reader.h"
#include "sources/mysql/statements/statement.h"

namespace lockstep::messages {
namespace {

using rules::RuleIndex;
using rules::SweepCause;

std::unique_ptr<Dialect> make_dialect(Format format, const Options& options) {
  if (format == Format::canal) return make_canal(options);
  return format == Format::debezium ? make_debezium() : make_maxwell();
}

std::string shown(std::string_view schema, std::string_view table) {
  constexpr size_t longest = 192;
  return printable(schema.substr(0, longest)) + (schema.empty() ? "" : ".") +
         printable(table.substr(0, longest));
}

void add_sweep(Outcome& outcome, SweepCause cause, std::vector<RuleIndex> rules,
               std::string reason) {
  for (const change::SweepRequest& earlier : outcome.sweeps) {
    std::erase_if(rules, [&](RuleIndex rule) {
      return earlier.cause == cause && std::ranges::count(earlier.rules, rule) > 0;
    });
  }
  if (!rules.empty()) outcome.sweeps.push_back({cause, std::move(rules), std::move(reason)});
}

}  // namespace

struct Reader::State {
  const rules::RuleSet& rules;
  std::unique_ptr<Dialect> dialect;
  FindColumn find_column;
  std::deque<RuleReader> readers;

  /// With no `schema`, those for that table in any.
  [[nodiscard]] std::vector<RuleIndex> rules_for(std::string_view schema,
                                                 std::string_view table) const {
    std::vector<RuleIndex> found =
        schema.empty() ? rules.all_rules() : rules.rules_for_schema(schema);
    std::erase_if(found,
                  [&](RuleIndex rule) { return !rules.rule(rule).table.matches_table(table); });
    for (const RuleIndex rule : found) teach_names(rules, rule, schema, table);
    return found;
  }

  void read_rows(const Change& change, rules::KeyBatch& keys, Outcome& outcome) const {
    for (const RuleIndex rule : rules_for(change.schema, change.table)) {
      outcome.rows = change.rows.size();
      if (const std::optional<std::string> why =
              readers[rule].add_keys(change, find_column, keys)) {
        add_sweep(outcome, SweepCause::missing_columns, {rule},
                  fmt::format("in a row of {}, {}", shown(change.schema, change.table), *why));
      }
    }
  }

  void read_statement(const Change& change, Outcome& outcome) const {
    const statements::StatementEffect effect =
        statements::effect_of({"", change.sql, change.kind == Change::Kind::ddl});
    const std::string verb = printable(effect.verb);
    if (effect.writes_anywhere) {
      // The message's schema need not be the session's, so a bare name may be any table's.
      const std::optional<query::TableName>& table = effect.written;
      const bool is_isolated = table && !table->schema.empty() &&
                               rules.is_isolated(table->schema, table->table) &&
                               rules.rules_for(table->schema, table->table).empty();
      if (!is_isolated) {
        add_sweep(outcome, SweepCause::statement, rules.all_rules(), effect.describe_write());
      }
    }
    if (const auto& schema = effect.dropped_schema) {
      add_sweep(outcome, SweepCause::ddl, rules.rules_for_schema(*schema),
                "DDL (drop) on the schema " + shown("", *schema));
    }
    // A message names the schema of one of the statement's tables, which need not be the session's:
    // "RENAME TABLE u TO archive.u" comes as a change of `archive`.
    const bool schema_is_default = std::ranges::all_of(
        effect.changed, [](const query::TableName& name) { return name.schema.empty(); });
    for (const query::TableName& name : effect.changed) {
      const std::string& schema = schema_is_default ? change.schema : name.schema;
      add_sweep(outcome, SweepCause::ddl, rules_for(schema, name.table),
                fmt::format("DDL ({}) on {}", verb, shown(schema, name.table)));
    }
  }
};

Reader::Reader(Format format, const rules::RuleSet& rules, const Options& options,
               FindColumn find_column)
    : state_(std::make_unique<State>(
          State{rules, make_dialect(format, options), std::move(find_column)})) {
  for (const RuleIndex rule : rules.all_rules()) {
    state_->readers.emplace_back(rules, rule, *state_->dialect, options);
  }
}

Reader::~Reader() = default;

Outcome Reader::read(std::string_view message, rules::KeyBatch& keys) const {
  if (message.empty()) return {};
  const JsonTree tree(message);
  if (tree.root().is_null()) return {};
  if (!tree.root().is_object()) throw corrupt("it is not a JSON object");
  const Change change = state_->dialect->read_change(tree.root());
  Outcome outcome{.committed_at = change.committed_at};
  switch (change.kind) {
    case Change::Kind::nothing:
      break;
    case Change::Kind::rows:
      state_->read_rows(change, keys, outcome);
      break;
    case Change::Kind::truncate:
      add_sweep(outcome, SweepCause::ddl, state_->rules_for(change.schema, change.table),
                "DDL (truncate) on " + shown(change.schema, change.table));
      break;
    case Change::Kind::ddl:
    case Change::Kind::statement:
      state_->read_statement(change, outcome);
      break;
    case Change::Kind::xa_commit:
      add_sweep(outcome, SweepCause::xa, state_->rules.all_rules(),
                "an XA transaction committed, whose rows came at its PREPARE");
      break;
  }
  return outcome;
}

}  // namespace lockstep::messages
