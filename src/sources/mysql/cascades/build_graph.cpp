#include "sources/mysql/cascades/build_graph.h"

#include <algorithm>
#include <utility>

#include "query/definition.h"
#include "row/charset.h"
#include "row/column_text.h"
#include "rules/filter.h"
#include "rules/rule.h"
#include "sources/mysql/cascades/logic/event.h"

namespace lockstep::cascades {
namespace {

using Action = mysql::ForeignKey::Action;
using row::TextKind;

/// A column of a definition, with neither part if there is none of that name.
struct Described {
  const row::Column* column = nullptr;
  const rules::ColumnFacts* facts = nullptr;
};

Described describe(const Definition& definition, std::string_view name) {
  const std::optional<size_t> place = find_column(definition.columns, name);
  if (!place) return {};
  return {&definition.columns[*place], &definition.facts[*place]};
}

size_t add_field(Table& table, const Definition& definition, const rules::Input& input) {
  Field field{.column = rules::folded(input.column)};
  field.name = input.path ? input.name : field.column;
  const auto known = std::ranges::find(table.fields, field.name, &Field::name);
  if (known != table.fields.end()) return known - table.fields.begin();
  if (input.path) field.path = input.path->steps;
  if (const auto [column, facts] = describe(definition, input.column); column != nullptr) {
    const bool is_json = input.path && column->type == row::ColumnType::json;
    field.form = is_json ? Field::Form::text : form_of(*column);
    field.generated = facts->generated;
    field.lossy = field.form == Field::Form::text && column->charset != nullptr &&
                  column->charset->form != row::Charset::Form::utf8;
  }
  table.fields.push_back(std::move(field));
  return table.fields.size() - 1;
}

bool is_free_text(const row::Column& column) {
  return row::text_kind(column) == TextKind::text && column.labels.empty() &&
         column.spelling == row::Spelling::plain;
}

bool have_one_type(const row::Column& a, const row::Column& b) {
  const bool length_matters = a.type != row::ColumnType::varchar && !is_free_text(a);
  return a.type == b.type && (!length_matters || a.length == b.length) && a.scale == b.scale &&
         a.is_unsigned == b.is_unsigned && a.zerofill_width == b.zerofill_width &&
         a.spelling == b.spelling && a.charset == b.charset && a.labels == b.labels;
}

// InnoDB compares stored bytes, so it also links an ENUM to another with other labels.
void compare(const Described& parent, const Described& child, Link::Pair& pair) {
  if (parent.column == nullptr || child.column == nullptr) return;
  pair.copies = have_one_type(*parent.column, *child.column);
  if (!is_free_text(*parent.column) || !is_free_text(*child.column)) {
    if (pair.copies) pair.match = Link::Match::exact;
    return;
  }
  const std::string& collation = child.facts->collation;
  if (collation != parent.facts->collation) return;
  if (collation.ends_with("_nopad_bin") || collation.ends_with("_0900_bin")) {
    // Here a CHAR's padding counts in the link, though no text shows it.
    if (pair.copies) pair.match = Link::Match::exact;
  } else if (collation.ends_with("_bin")) {
    pair.match = Link::Match::padded;
  } else {
    pair.match =
        query::keeps_ascii_apart(collation) ? Link::Match::caseless : Link::Match::collated;
  }
}

Effect effect_of(Action action, Effect of_cascade) {
  if (action == Action::none) return Effect::none;
  return action == Action::cascade ? of_cascade : Effect::nullify;
}

void add_link(Graph& graph, const std::map<TableName, Definition>& definitions, size_t child,
              const mysql::ForeignKey& key) {
  Link link{.parent = graph.find(key.parent).value(),
            .child = child,
            .on_delete = effect_of(key.on_delete, Effect::remove),
            .on_update = effect_of(key.on_update, Effect::copy)};
  const Definition& of_parent = definitions.at(key.parent);
  const Definition& of_child = definitions.at(graph.tables[child].name);
  for (size_t i = 0; i < std::min(key.columns.size(), key.parent_columns.size()); ++i) {
    Link::Pair pair{
        add_field(graph.tables[link.parent], of_parent, {.column = key.parent_columns[i]}),
        add_field(graph.tables[child], of_child, {.column = key.columns[i]})};
    compare(describe(of_parent, key.parent_columns[i]), describe(of_child, key.columns[i]), pair);
    link.columns.push_back(pair);
  }
  graph.tables[link.parent].links.push_back(graph.links.size());
  graph.links.push_back(std::move(link));
}

// A generated column may change with any other, and one that is missing may have been renamed.
void add_use(Table& table, const Definition& definition, const rules::RuleSet& rules,
             rules::RuleIndex rule) {
  Use use{rule};
  std::vector<std::string> names = rules.spec(rule).columns;
  bool watches_all = names.empty();
  for (const rules::Input& input : rules.rule(rule).inputs) {
    if (input.kind != rules::Input::Kind::column) continue;
    use.inputs.push_back(add_field(table, definition, input));
    names.push_back(input.column);
  }
  for (std::string& name : names) {
    const rules::ColumnFacts* facts = describe(definition, name).facts;
    watches_all = watches_all || facts == nullptr || facts->generated;
    name = rules::folded(name);
  }
  for (size_t i = 0; i < table.fields.size(); ++i) {
    if (watches_all || std::ranges::count(names, table.fields[i].column) > 0) {
      use.watched.push_back(i);
    }
  }
  table.uses.push_back(std::move(use));
}

}  // namespace

Field::Form form_of(const row::Column& column) {
  const TextKind kind = row::text_kind(column);
  if (!row::why_no_text(column).empty()) return Field::Form::none;
  if (column.type == row::ColumnType::bit) return Field::Form::bits;
  if (kind == TextKind::integer || kind == TextKind::decimal) return Field::Form::number;
  return kind == TextKind::bytes ? Field::Form::bytes : Field::Form::text;
}

Graph build_graph(const rules::RuleSet& rules, const std::map<TableName, Definition>& definitions) {
  Graph graph;
  for (const auto& [name, definition] : definitions) graph.tables.push_back({name});
  for (const auto& [name, definition] : definitions) {
    for (const mysql::ForeignKey& key : definition.foreign_keys) {
      add_link(graph, definitions, graph.find(name).value(), key);
    }
  }
  for (Table& table : graph.tables) {
    const Definition& definition = definitions.at(table.name);
    if (definition.foreign_keys.empty()) continue;
    table.primary_key.assign(definition.primary_key.begin(), definition.primary_key.end());
    for (const rules::RuleIndex rule : rules.rules_for(table.name.schema, table.name.table)) {
      add_use(table, definition, rules, rule);
    }
  }
  graph.choose_lookups();
  return graph;
}

}  // namespace lockstep::cascades
