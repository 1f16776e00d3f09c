#pragma once

#include "query/syntax.h"

namespace lockstep::query {

/// Recursive descent. parse_query.cpp has the clauses, and parse_expression.cpp the expressions.
class Parser {
 public:
  explicit Parser(std::string_view sql) : sql_(sql), tokens_(sql) {}

  Query statement();

 private:
  /// Counts one level of nesting while it lives.
  class Level {
   public:
    explicit Level(Parser& parser);
    ~Level() { --depth_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;

   private:
    size_t& depth_;
  };

  void check_tokens() const;
  Query query();
  void common_tables(Query& query);
  Query branch();
  void ending(Query& query);
  void limit(Query& query);
  void locking();
  std::shared_ptr<const Query> query_in_parentheses();
  Select select();
  Select::Item item();
  void grouping(Select& select);
  std::vector<Expression> ordered_list();
  From tables();
  From joined_tables();
  std::optional<From::Kind> join_words();
  From table();
  void index_hints();
  std::string alias();
  std::vector<std::string> names();

  Expression expression();
  Expression conjunction();
  Expression comparison();
  bool take_operator();
  Expression in_list(Expression left);
  Expression operand();
  Expression primary();
  Expression parenthesised();
  Expression case_expression();
  Expression placeholder();
  Expression literal();
  Expression named();
  Expression call(const std::string& function, size_t at);
  void arguments(Expression& call);

  [[nodiscard]] bool at_query() const;
  [[nodiscard]] bool at_query_in_parentheses() const;
  [[nodiscard]] bool at_in() const;
  [[nodiscard]] bool at_name() const;
  [[nodiscard]] std::string word() const;
  [[nodiscard]] size_t here() const;
  std::string name();
  void expect(std::string_view phrase);
  void check_size(size_t list) const;
  void check_name_size() const;
  [[noreturn]] void fail(std::string_view reason) const;

  std::string_view sql_;
  SqlTokens tokens_;
  size_t depth_ = 0;
  size_t tables_ = 0;
};

}  // namespace lockstep::query
