#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "query/parser.h"
#include "query/words.h"

namespace lockstep::query {

using Token = SqlTokens::Kind;

Error refusal(std::string_view sql, size_t at, std::string_view reason) {
  if (at >= sql.size()) return invalid("at the end of the query: {}", reason);
  const std::string_view before = sql.substr(0, at);
  const size_t column = at - (before.rfind('\n') + 1) + 1;
  const std::string_view shown = sql.substr(at, std::min<size_t>(sql.find('\n', at) - at, 32));
  return invalid(R"(at line {}, column {} of the query, near "{}": {})",
                 std::ranges::count(before, '\n') + 1, column, printable(shown), reason);
}

Query parse(std::string_view sql) {
  if (sql.size() > max_query_size) {
    throw invalid("the query has {} bytes, and the limit is {}: split it", sql.size(),
                  max_query_size);
  }
  return Parser(sql).statement();
}

Parser::Level::Level(Parser& parser) : depth_(parser.depth_) {
  if (depth_ >= max_nesting) {
    parser.fail(
        fmt::format("it nests more than {} deep, with two for a subquery: split it", max_nesting));
  }
  ++depth_;
}

Query Parser::statement() {
  check_tokens();
  if (!at_query() && !tokens_.at("(")) fail("it must be a SELECT");
  Query whole = query();
  tokens_.take(";");
  if (!tokens_.done()) fail("lockstep does not know this syntax: leave it out if it reads no row");
  return whole;
}

void Parser::check_tokens() const {
  for (Parser ahead = *this; !ahead.tokens_.done(); ahead.tokens_.skip()) {
    const SqlTokens& token = ahead.tokens_;
    if (token.unterminated()) ahead.fail("this quote is never closed");
    if (token.in_executed_comment()) {
      ahead.fail("only some servers run this comment: write the SQL itself, or leave it out");
    }
    if (token.kind() != Token::word && token.text().find("${") != std::string_view::npos) {
      ahead.fail("a placeholder takes no quotes: write name = ${name}");
    }
  }
}

Query Parser::query() {
  const Level level(*this);
  Query whole{.at = here()};
  if (tokens_.take("with")) common_tables(whole);
  whole.branches.push_back(branch());
  while (tokens_.at_any({"union", "intersect", "except"})) {
    whole.subtracts = whole.subtracts || !tokens_.at("union");
    tokens_.skip();
    if (!tokens_.take("all")) whole.merges = true;
    tokens_.take("distinct");
    whole.branches.push_back(branch());
  }
  if (whole.branches.size() == 1 && whole.branches.front().select) {
    whole.select = std::move(whole.branches.front().select);
    whole.branches.clear();
  }
  ending(whole);
  return whole;
}

void Parser::common_tables(Query& query) {
  query.recursive = tokens_.take("recursive");
  do {
    CommonTable table{name()};
    if (tokens_.at("(")) table.columns = names();
    expect("as");
    table.query = query_in_parentheses();
    query.with.push_back(std::move(table));
  } while (tokens_.take(","));
}

Query Parser::branch() {
  const size_t at = here();
  if (!tokens_.take("(")) return {.at = at, .select = select()};
  Query inner = query();
  expect(")");
  return {.at = at, .branches = {std::move(inner)}};
}

void Parser::ending(Query& query) {
  if (tokens_.take("order by")) {
    std::ranges::move(ordered_list(),
                      std::back_inserter(query.select ? query.select->later : query.order_by));
  }
  limit(query);
  locking();
}

void Parser::limit(Query& query) {
  query.limited = tokens_.at_any({"limit", "offset", "fetch"});
  if (tokens_.take("limit")) {
    query.order_by.push_back(primary());
    if (tokens_.take_any({",", "offset"})) query.order_by.push_back(primary());
    return;
  }
  if (tokens_.take("offset")) {
    query.order_by.push_back(primary());
    tokens_.take_any({"row", "rows"});
  }
  if (!tokens_.take_any({"fetch first", "fetch next"})) return;
  if (!tokens_.at_any({"row", "rows"})) query.order_by.push_back(primary());
  tokens_.take_any({"row", "rows"});
  if (!tokens_.take("with ties")) expect("only");
}

void Parser::locking() {
  if (!tokens_.take_any({"for update", "for share", "lock in share mode"})) return;
  if (tokens_.take("of")) {
    do {
      name();
    } while (tokens_.take_any({",", "."}));
  }
  if (tokens_.take("wait")) tokens_.skip();
  tokens_.take_any({"nowait", "skip locked"});
}

std::shared_ptr<const Query> Parser::query_in_parentheses() {
  expect("(");
  auto inner = std::make_shared<const Query>(query());
  expect(")");
  return inner;
}

Select Parser::select() {
  expect("select");
  Select select;
  while (tokens_.at_any({"all", "distinct", "distinctrow", "high_priority", "straight_join",
                         "sql_small_result", "sql_big_result", "sql_buffer_result", "sql_cache",
                         "sql_no_cache", "sql_calc_found_rows"})) {
    select.distinct = select.distinct || tokens_.at_any({"distinct", "distinctrow"});
    tokens_.skip();
  }
  do {
    check_size(select.items.size());
    select.items.push_back(item());
  } while (tokens_.take(","));
  if (!tokens_.take("from dual") && tokens_.take("from")) select.from = tables();
  if (tokens_.take("where")) select.where = expression();
  grouping(select);
  return select;
}

Select::Item Parser::item() {
  const size_t at = here();
  if (tokens_.take("*")) return {{.kind = Expression::Kind::star, .at = at}};
  Expression value = expression();
  return {std::move(value), alias()};
}

void Parser::grouping(Select& select) {
  if (tokens_.take("group by")) {
    select.group_by = ordered_list();
    select.rollup = tokens_.take("with rollup");
  }
  if (tokens_.take("having")) select.later.push_back(expression());
  if (!tokens_.take("window")) return;
  do {
    name();
    expect("as");
    arguments(select.later.emplace_back());
  } while (tokens_.take(","));
}

std::vector<Expression> Parser::ordered_list() {
  std::vector<Expression> list;
  do {
    check_size(list.size());
    list.push_back(expression());
    tokens_.take_any({"asc", "desc"});
  } while (tokens_.take(","));
  return list;
}

From Parser::tables() {
  const Level level(*this);
  From left = joined_tables();
  while (tokens_.take(",")) {
    From join{.kind = From::Kind::inner_join, .at = here()};
    join.sides.push_back(std::move(left));
    join.sides.push_back(joined_tables());
    left = std::move(join);
  }
  return left;
}

From Parser::joined_tables() {
  From left = table();
  for (;;) {
    From join{.at = here(), .natural = tokens_.take("natural")};
    const std::optional<From::Kind> kind = join_words();
    if (!kind && join.natural) fail("JOIN was expected");
    if (!kind) return left;
    join.kind = *kind;
    join.sides.push_back(std::move(left));
    join.sides.push_back(table());
    if (tokens_.take("on")) {
      join.on = expression();
    } else if (tokens_.take("using")) {
      join.columns = names();
    } else if (join.kind != From::Kind::inner_join && !join.natural) {
      fail("ON or USING was expected: put a nested join in parentheses");
    }
    left = std::move(join);
  }
}

std::optional<From::Kind> Parser::join_words() {
  if (tokens_.take_any({"left join", "left outer join"})) return From::Kind::left_join;
  if (tokens_.take_any({"right join", "right outer join"})) return From::Kind::right_join;
  if (tokens_.take_any({"join", "inner join", "cross join", "straight_join"})) {
    return From::Kind::inner_join;
  }
  return std::nullopt;
}

From Parser::table() {
  From from{.at = here()};
  const bool lateral = tokens_.take("lateral");
  if (!lateral && tokens_.at("(") && !at_query_in_parentheses()) {
    tokens_.skip();
    from = tables();
    expect(")");
    return from;
  }
  if (++tables_ > max_tables) {
    fail(fmt::format("it names more than {} tables: split the query", max_tables));
  }
  if (tokens_.at("(")) {
    from.kind = lateral ? From::Kind::lateral : From::Kind::derived;
    from.query = query_in_parentheses();
    from.alias = alias();
    if (tokens_.at("(")) from.columns = names();
    return from;
  }
  from.table.table = name();
  if (tokens_.take(".")) from.table = {from.table.table, tokens_.take_name().value_or("")};
  if (tokens_.at("(")) fail("a table function cannot be followed: select its arguments instead");
  if (tokens_.take("partition")) names();
  from.alias = alias();
  index_hints();
  return from;
}

void Parser::index_hints() {
  while (tokens_.take_any({"use", "force", "ignore"})) {
    if (!tokens_.take_any({"index", "key"})) fail("INDEX was expected");
    tokens_.take_any({"for join", "for order by", "for group by"});
    if (!tokens_.take("( )")) names();
  }
}

std::string Parser::alias() {
  const bool announced = tokens_.take("as");
  if (tokens_.kind() == Token::string) {
    check_name_size();
    const std::string_view quoted = tokens_.text();
    tokens_.skip();
    return std::string(quoted.substr(1, quoted.size() - 2));
  }
  return announced || (at_name() && !tokens_.at_any({"window", "offset"})) ? name() : "";
}

std::vector<std::string> Parser::names() {
  expect("(");
  std::vector<std::string> list;
  do {
    list.push_back(name());
  } while (tokens_.take(","));
  expect(")");
  return list;
}

bool Parser::at_query() const { return tokens_.at_any({"select", "with"}); }

// "((SELECT 1) UNION ...)" is a query, but "((SELECT 1) t JOIN ...)" and "((SELECT 1) + 1)" are
// not.
bool Parser::at_query_in_parentheses() const {
  SqlTokens ahead = tokens_;
  const int outside = ahead.depth();
  for (size_t opened = 0; opened <= max_nesting && ahead.at("("); ++opened) ahead.skip();
  if (ahead.depth() == outside || !ahead.at_any({"select", "with"})) return false;
  for (int level = ahead.depth() - 1; level > outside; --level) {
    while (!ahead.done() && ahead.depth() > level) ahead.skip();
    if (!ahead.at_any({")", "union", "intersect", "except", "order", "limit", "offset", "fetch"})) {
      return false;
    }
  }
  return true;
}

bool Parser::at_name() const {
  return tokens_.kind() == Token::quoted_name ||
         (tokens_.kind() == Token::word && !is_reserved(word()) && !tokens_.at("$"));
}

std::string Parser::word() const {
  return tokens_.kind() == Token::word ? ascii_lower(tokens_.text()) : "";
}

size_t Parser::here() const {
  return tokens_.done() ? sql_.size() : static_cast<size_t>(tokens_.text().data() - sql_.data());
}

std::string Parser::name() {
  if (!at_name()) fail("a name was expected");
  check_name_size();
  return *tokens_.take_name();
}

void Parser::expect(std::string_view phrase) {
  if (!tokens_.take(phrase)) fail(fmt::format(R"("{}" was expected)", phrase));
}

void Parser::check_size(size_t list) const {
  if (list < max_list_size) return;
  fail(fmt::format("this list has more than {} items: split the query", max_list_size));
}

void Parser::check_name_size() const {
  if (tokens_.text().size() <= max_name_size) return;
  fail(fmt::format("this name has more than {} bytes: shorten it", max_name_size));
}

void Parser::fail(std::string_view reason) const { throw refusal(sql_, here(), reason); }

}  // namespace lockstep::query
