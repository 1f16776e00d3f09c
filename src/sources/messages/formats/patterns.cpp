#include "sources/messages/formats/patterns.h"

#include <algorithm>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "rules/shape.h"
#include "sources/messages/formats/column_type.h"
#include "sources/messages/formats/placeholders.h"

namespace lockstep::messages {
namespace {

using rules::Input;
using rules::Matcher;
using rules::Part;
using rules::Shape;

// Beside text, the types whose text may hold a separator, or that some filter insists on.
constexpr std::string_view any_types[] = {"text",     "blob", "bigint", "decimal(2,1)",
                                          "datetime", "date", "time",   "uuid"};

/// Throws Error if a filter does not take `shape`.
std::string expression_of(Shape shape, const Matcher& matcher, const Part& part) {
  for (const rules::Filter& filter : part.filters) shape = shape.after(filter);
  return shape.expression(matcher.separators());
}

void widen_to_any_type(Matcher& matcher, const Part& part) {
  std::optional<Error> refusal;
  bool fits = false;
  for (const std::string_view type : any_types) {
    try {
      matcher.widen(part, expression_of(Shape::of(column_of_type(type)), matcher, part));
      fits = true;
    } catch (const Error& error) {
      refusal = error;
    }
  }
  if (!fits) throw Error(*refusal);
}

void widen_to_glob(Matcher& matcher, const Part& part, std::string expression) {
  if (expression == ".*") return;
  const std::string any_text = Shape().expression(matcher.separators());
  for (size_t at = 0; (at = expression.find(".*", at)) != std::string::npos;
       at += any_text.size()) {
    expression.replace(at, 2, any_text);
  }
  expression = expression_of({.form = expression}, matcher, part);
  matcher.widen(part, part.filters.empty() ? "(?i:" + expression + ")" : expression);
}

void widen(const rules::Rule& rule, const DeclaredColumns& declared, Matcher& matcher,
           const Part& part) {
  if (part.kind == Part::Kind::group || rule.inputs[part.input].path) {
    return matcher.widen(part, expression_of({}, matcher, part));
  }
  const Input& input = rule.inputs[part.input];
  if (input.kind != Input::Kind::column) {
    return widen_to_glob(matcher, part,
                         input.kind == Input::Kind::schema ? rule.table.schema_expression()
                                                           : rule.table.table_expression());
  }
  const row::Column* column = declared.find(input.column);
  if (column == nullptr) return widen_to_any_type(matcher, part);
  const bool has_labels =
      column->type == row::ColumnType::enumeration || column->type == row::ColumnType::set;
  if (const std::string_view why = row::why_no_text(*column); !why.empty() && !has_labels) {
    throw invalid("the column cannot be in a key, because {}", why);
  }
  matcher.widen(part, expression_of(Shape::of(*column), matcher, part));
}

}  // namespace

void teach_patterns(const rules::RuleSet& rules, const Options& options) {
  for (const rules::RuleIndex index : rules.all_rules()) {
    const rules::Rule& rule = rules.rule(index);
    const DeclaredColumns declared(options, index);
    for_each_placeholder(rule, [&](Matcher& matcher, const Part& part) {
      try {
        widen(rule, declared, matcher, part);
      } catch (const Error& error) {
        throw invalid("{}: in {}: {}", rules.describe(index), part.text, error.what());
      }
    });
  }
}

void teach_names(const rules::RuleSet& rules, rules::RuleIndex rule, std::string_view schema,
                 std::string_view table) {
  // MySQL's limit, which keeps a false message from bloating a pattern.
  constexpr size_t max_name_bytes = 192;
  const std::vector<Input>& inputs = rules.rule(rule).inputs;
  for_each_placeholder(rules.rule(rule), [&](Matcher& matcher, const Part& part) {
    if (part.kind != Part::Kind::input || inputs[part.input].kind == Input::Kind::column) return;
    const std::string_view name = inputs[part.input].kind == Input::Kind::schema ? schema : table;
    if (name.empty() || name.size() > max_name_bytes) return;
    matcher.widen(part, expression_of(Shape::of_name(name), matcher, part));
  });
}

void warn_of_wide_sweeps(const rules::RuleSet& rules, const Options& options) {
  for (const rules::RuleIndex index : rules.all_rules()) {
    const DeclaredColumns declared(options, index);
    std::vector<std::string> untyped;
    for (const Input& input : rules.rule(index).inputs) {
      const bool is_column = input.kind == Input::Kind::column && !input.path;
      if (is_column && declared.find(input.column) == nullptr) untyped.push_back(input.column);
    }
    if (untyped.empty()) continue;
    log::warn(R"({}: a sweep takes any text for {}; to narrow it, add types = ["{} bigint"] or )"
              "the like",
              rules.describe(index), join(untyped, " and "), untyped.front());
  }
}

}  // namespace lockstep::messages
