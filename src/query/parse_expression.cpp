// Only AND, NOT, =, IN and IS NOT NULL keep their meaning. All other operators are one flat chain,
// since all that matters of them is the columns that they read.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "query/parser.h"
#include "query/words.h"

namespace lockstep::query {
namespace {

using Form = Expression::Kind;

Expression wrapped(Form kind, Expression part) {
  Expression whole{.kind = kind, .at = part.at};
  whole.parts.push_back(std::move(part));
  return whole;
}

bool consists_of(std::string_view text, std::string_view bytes) {
  return text.find_first_not_of(bytes) == std::string_view::npos;
}

// A name may start with a digit too, as 2fa does.
bool is_number(std::string_view word) {
  if (word.empty() || word.front() < '0' || word.front() > '9') return false;
  if (word.starts_with("0x")) return consists_of(word.substr(2), "0123456789abcdef");
  if (word.starts_with("0b")) return consists_of(word.substr(2), "01");
  return consists_of(word, "0123456789e") && std::ranges::count(word, 'e') <= 1;
}

// Nothing where the text is in doubt. A lone backslash is more likely one that TOML has halved
// than an escape.
std::optional<std::string> plain_text(std::string_view quoted) {
  std::string text;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    const char c = quoted[i];
    if (c < ' ' || c > '~' || (c == '\\' && quoted[i + 1] != '\\')) return std::nullopt;
    text += c;
    if (c == '\\' || c == quoted.front()) ++i;
  }
  return text;
}

}  // namespace

Expression Parser::expression() {
  const Level level(*this);
  Expression first = conjunction();
  if (!tokens_.at_any({"or", "xor", "|"})) return first;
  Expression any = wrapped(Form::other, std::move(first));
  while (tokens_.take_any({"or", "xor", "| |"})) any.parts.push_back(conjunction());
  return any;
}

Expression Parser::conjunction() {
  Expression all{.kind = Form::all_of, .at = here()};
  do {
    bool negated = false;
    while (tokens_.take("not")) negated = true;
    all.parts.push_back(negated ? wrapped(Form::negation, comparison()) : comparison());
  } while (tokens_.take_any({"and", "& &"}));
  if (all.parts.size() == 1) return std::move(all.parts.front());
  return all;
}

Expression Parser::comparison() {
  Expression chain = wrapped(Form::other, operand());
  size_t steps = 0;
  for (size_t open_betweens = 0;; ++steps) {
    const bool negated = tokens_.take("not in");
    if (negated || (at_in() && tokens_.take_any({"in", "= any", "= some"}))) {
      // In "a + b IN (...)" the left side is not b.
      if (steps > 0) chain.parts.back() = wrapped(Form::other, std::move(chain.parts.back()));
      Expression test = in_list(std::move(chain.parts.back()));
      chain.parts.back() = negated ? wrapped(Form::negation, std::move(test)) : std::move(test);
      // A chain of them would nest with no bound.
      if (at_in() || SqlTokens(tokens_).take("not in")) fail("IN follows an IN: add parentheses");
    } else if (tokens_.take("is not null")) {
      chain.kind = Form::not_null;
      chain.parts.emplace_back();
    } else if (tokens_.take_any({"is not", "is", "collate"})) {
      tokens_.skip();
      chain.parts.emplace_back();
    } else if (tokens_.take("=")) {
      chain.kind = Form::equal;
      chain.parts.push_back(operand());
    } else if (tokens_.take_any({"between", "not between"})) {
      ++open_betweens;
      chain.parts.push_back(operand());
    } else if (open_betweens > 0 && tokens_.take("and")) {
      --open_betweens;
      chain.parts.push_back(operand());
    } else if (take_operator()) {
      chain.parts.push_back(operand());
    } else {
      break;
    }
  }
  if (steps <= 1 && chain.parts.size() == 1) return std::move(chain.parts.front());
  if (steps > 1) chain.kind = Form::other;
  return chain;
}

bool Parser::at_in() const { return SqlTokens(tokens_).take_any({"in", "= any (", "= some ("}); }

bool Parser::take_operator() {
  if (SqlTokens(tokens_).take_any({"| |", "& &"})) return false;
  return tokens_.take_any(
      {"< = >", "< =",      "> =",    "< >",        "! =",         "< <",      "> >",   "- > >",
       "- >",   "<",        ">",      "+",          "-",           "*",        "/",     "%",
       "^",     "&",        "|",      "div",        "mod",         "escape",   "rlike", "not rlike",
       "like",  "not like", "regexp", "not regexp", "sounds like", "member of"});
}

Expression Parser::in_list(Expression left) {
  if (at_query_in_parentheses()) {
    Expression test = wrapped(Form::in_query, std::move(left));
    test.query = query_in_parentheses();
    return test;
  }
  Expression test = wrapped(Form::other, std::move(left));
  expect("(");
  do {
    test.parts.push_back(expression());
  } while (tokens_.take(","));
  expect(")");
  if (test.parts.size() == 2) test.kind = Form::equal;
  return test;
}

Expression Parser::operand() {
  size_t signs = 0;
  const bool negation = tokens_.at("!");
  while (tokens_.take_any({"-", "+", "~", "!", "binary"})) ++signs;
  if (signs == 0) return primary();
  return wrapped(signs == 1 && negation ? Form::negation : Form::other, primary());
}

Expression Parser::primary() {
  const size_t at = here();
  if (tokens_.at("(") || SqlTokens(tokens_).take("row (")) return parenthesised();
  if (tokens_.take("$ {")) {
    Expression value = placeholder();
    value.at = at;
    return value;
  }
  if (tokens_.take("?")) return {.kind = Form::parameter, .at = at};
  if (tokens_.at_any({"%", ":"})) {
    fail("write a parameter as ${column}, or as ? if the rule's row does not give it");
  }
  if (tokens_.at("@")) fail("a variable can carry anything from row to row: leave it out");
  if (tokens_.take("case")) return case_expression();
  if (tokens_.take("exists")) {
    return {.kind = Form::exists, .at = at, .query = query_in_parentheses()};
  }
  if (SqlTokens ahead = tokens_; ahead.take_any({"any", "some", "all"}) && ahead.at("(")) {
    tokens_.skip();
    return {.kind = Form::subquery, .at = at, .query = query_in_parentheses()};
  }
  if (tokens_.take("interval")) {
    Expression amount = wrapped(Form::other, expression());
    if (is_argument_word(word())) tokens_.skip();
    return amount;
  }
  const bool is_literal = tokens_.kind() == SqlTokens::Kind::string || tokens_.at(".");
  return is_literal || is_number(word()) ? literal() : named();
}

Expression Parser::parenthesised() {
  tokens_.take("row");
  Expression row{.kind = Form::row, .at = here()};
  if (at_query_in_parentheses()) {
    return {.kind = Form::subquery, .at = row.at, .query = query_in_parentheses()};
  }
  expect("(");
  do {
    row.parts.push_back(expression());
  } while (tokens_.take(","));
  expect(")");
  if (row.parts.size() == 1) return std::move(row.parts.front());
  return row;
}

Expression Parser::case_expression() {
  Expression choice{.at = here()};
  const bool has_conditions = tokens_.at("when");
  if (!has_conditions) choice.parts.push_back(expression());
  while (tokens_.at_any({"when", "then", "else"})) {
    const bool is_condition = has_conditions && tokens_.at("when");
    tokens_.skip();
    choice.parts.push_back(is_condition ? wrapped(Form::when, expression()) : expression());
  }
  expect("end");
  return choice;
}

Expression Parser::placeholder() {
  if (tokens_.take("* }")) return {.kind = Form::parameter};
  const bool is_table_name = tokens_.take_any({"@ schema", "@ table"});
  const std::optional<std::string> column = is_table_name ? "" : tokens_.take_name();
  if (!column || !tokens_.take("}")) fail("a placeholder here is a column's name, with no filter");
  return {.kind = is_table_name ? Form::other : Form::placeholder, .text = *column};
}

Expression Parser::literal() {
  Expression value{.at = here()};
  if (tokens_.kind() == SqlTokens::Kind::string) {
    std::optional<std::string> text = plain_text(tokens_.text());
    for (tokens_.skip(); tokens_.kind() == SqlTokens::Kind::string; tokens_.skip()) text.reset();
    if (text) value = {.kind = Form::string, .at = value.at, .text = *text};
    return value;
  }
  if (!tokens_.at(".")) {
    if (const auto number = parse_number<int64_t>(tokens_.text())) {
      value = {.kind = Form::integer, .at = value.at, .text = std::to_string(*number)};
    }
    tokens_.skip();
  }
  if (!tokens_.take(".")) return value;
  if (is_number(word())) tokens_.skip();
  return {.at = value.at};
}

Expression Parser::named() {
  Expression value{.kind = Form::column, .at = here()};
  const std::string first = word();
  const std::string_view written = tokens_.text();
  SqlTokens next = tokens_;
  next.skip();
  if (!first.empty() && next.at("(")) return call(first, value.at);
  const bool introduces = first.starts_with('_') || first.size() == 1 || first == "date" ||
                          first == "time" || first == "timestamp";
  const bool typed_text = introduces && next.kind() == SqlTokens::Kind::string;
  const bool attached = typed_text && next.text().data() == written.data() + written.size();
  if (attached || (typed_text && is_introducer(first))) {
    tokens_.skip();
    return wrapped(Form::other, literal());
  }
  if (is_constant_word(first)) {
    tokens_.skip();
    if (first != "true" && first != "false") return {.at = value.at};
    return {.kind = Form::integer, .at = value.at, .text = first == "true" ? "1" : "0"};
  }
  if (!at_name()) fail("a value was expected");
  value.name.push_back(tokens_.take_name().value_or(""));  // It may be a long string.
  while (value.name.size() < 3 && tokens_.take(".")) {
    if (tokens_.take("*")) return {.kind = Form::star, .at = value.at, .name = value.name};
    value.name.push_back(tokens_.take_name().value_or(""));
  }
  if (tokens_.at("(")) return call(join(value.name, "."), value.at);
  if (value.name.size() == 1 && written.starts_with('"')) value.kind = Form::double_quoted;
  return value;
}

Expression Parser::call(const std::string& function, size_t at) {
  Expression value{.kind = is_aggregate(function) ? Form::aggregate : Form::other, .at = at};
  if (function == "match") {
    value.kind = Form::relevance;
  } else if (!is_aggregate(function) && !is_plain_function(function)) {
    throw refusal(sql_, at,
                  fmt::format("{}() is no built-in function that lockstep knows, and a stored one "
                              "may read any table: write its arguments in its place, and add the "
                              "queries that it runs",
                              printable(function)));
  }
  if (!tokens_.at("(")) tokens_.skip();
  arguments(value);
  if (value.kind == Form::relevance) {
    expect("against");
    arguments(value.parts.emplace_back());
  }
  tokens_.take_any({"respect nulls", "from first"});
  if (!tokens_.take("over")) return value;
  value.kind = Form::window;
  if (tokens_.at("(")) {
    arguments(value);
  } else {
    name();
  }
  return value;
}

// Functions have many private grammars, such as CAST(a AS CHAR(4)) and TRIM(LEADING a FROM b).
// So this takes every name, call and subquery up to the closing parenthesis, and skips the rest.
void Parser::arguments(Expression& call) {
  const Level level(*this);
  expect("(");
  while (!tokens_.take(")")) {
    if (tokens_.done()) fail(R"-(")" was expected)-");
    const std::string next = word();
    SqlTokens after = tokens_;
    after.skip();
    const bool is_call =
        after.at("(") &&
        (is_plain_function(next) || (is_argument_word(next) && !may_precede_parenthesis(next)));
    if (tokens_.take("with query expansion")) continue;
    if (tokens_.take_any({"using", "collate", "character set", "charset"})) {
      tokens_.skip();  // Its name.
      continue;
    }
    if (at_query()) {
      call.parts.push_back(
          {.kind = Form::subquery, .at = here(), .query = std::make_shared<const Query>(query())});
    } else if (at_query_in_parentheses()) {
      call.parts.push_back(parenthesised());
    } else if (tokens_.at("(")) {
      arguments(call);
    } else if (is_argument_word(next) && !is_call && !after.at(".")) {
      call.parts.push_back({.kind = Form::maybe_column, .at = here(), .name = {next}});
      tokens_.skip();
    } else if (is_call || at_name() || tokens_.at_any({"$", "@", "case", "exists"})) {
      call.parts.push_back(primary());
    } else {
      tokens_.skip();
    }
  }
}

}  // namespace lockstep::query
