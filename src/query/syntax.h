#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lockstep/error.h"
#include "query/sql_tokens.h"

// A SELECT, with only as much structure as it takes to tell which rows and columns it reads.
namespace lockstep::query {

inline constexpr size_t max_query_size = 65536;
inline constexpr size_t max_nesting = 64;      ///< A subquery takes two levels.
inline constexpr size_t max_list_size = 4096;  ///< Of a select list, GROUP BY or ORDER BY.
inline constexpr size_t max_name_size = 768;   ///< A server's 256 characters.
inline constexpr size_t max_tables = 64;

struct Query;

struct Expression {
  enum class Kind {
    other,          ///< Any function of its parts.
    column,         ///< `name` has one to three parts.
    maybe_column,   ///< A word among a function's arguments, such as DAY.
    double_quoted,  ///< A string, or under ANSI_QUOTES a column.
    star,           ///< `name` has what stands before it.
    placeholder,
    parameter,  ///< `?`: a value that the rule's row does not give.
    integer,
    string,  ///< Printable ASCII with no doubtful escape. Other strings are `other`.
    row,
    all_of,
    equal,
    not_null,
    negation,
    when,  ///< A condition of CASE, for which NULL is as good as false.
    aggregate,
    window,
    relevance,  ///< MATCH, which weighs a row against all others.
    subquery,
    exists,
    in_query,  ///< Its one part is the left side.
  };

  Kind kind = Kind::other;
  size_t at = 0;  ///< In the query's text.
  std::vector<std::string> name;
  std::string text;
  std::vector<Expression> parts;
  std::shared_ptr<const Query> query;
};

/// A FROM clause or a part of one.
struct From {
  enum class Kind { table, derived, lateral, inner_join, left_join, right_join };

  Kind kind = Kind::table;
  size_t at = 0;
  TableName table;  ///< The schema is empty if it is left out.
  std::string alias;
  std::shared_ptr<const Query> query;
  std::vector<std::string> columns;  ///< A derived table's names, or those of USING.
  std::vector<From> sides;
  std::optional<Expression> on;
  bool natural = false;
};

struct Select {
  struct Item {
    Expression value;
    std::string alias;
  };

  bool distinct = false;
  std::vector<Item> items;
  std::optional<From> from;
  std::optional<Expression> where;
  std::vector<Expression> group_by;
  bool rollup = false;
  std::vector<Expression> later;  ///< HAVING, WINDOW and ORDER BY, which also see the aliases.
};

struct CommonTable {
  std::string name;
  std::vector<std::string> columns;
  std::shared_ptr<const Query> query;
};

/// Either one SELECT, or queries in parentheses or under UNION, INTERSECT and EXCEPT.
struct Query {
  size_t at = 0;
  std::vector<CommonTable> with;
  bool recursive = false;
  std::optional<Select> select;
  std::vector<Query> branches;
  bool merges = false;               ///< Equal rows of its branches become one.
  bool subtracts = false;            ///< INTERSECT or EXCEPT.
  std::vector<Expression> order_by;  ///< Of the branches' result.
  bool limited = false;
};

/// Throws Error (invalid), with the place.
Query parse(std::string_view sql);

/// `reason`, after the line and column of byte `at` and the words that stand there.
[[nodiscard]] Error refusal(std::string_view sql, size_t at, std::string_view reason);

}  // namespace lockstep::query
