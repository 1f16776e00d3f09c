#pragma once

#include <compare>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep::query {

struct TableName {
  std::string schema;
  std::string table;

  [[nodiscard]] std::string text() const { return schema + "." + table; }
  auto operator<=>(const TableName&) const = default;
};

/// A cursor over the words of a statement. It drops comments, but for those that servers run
/// (/*!50100 ... */), and reads one token ahead, so a huge statement costs nothing until it is
/// walked. Copy it to look further. Any text is accepted.
class SqlTokens {
 public:
  enum class Kind { end, word, quoted_name, string, punctuation };

  explicit SqlTokens(std::string_view sql, bool backslash_escapes = true);

  [[nodiscard]] bool done() const { return kind_ == Kind::end; }
  /// Of the next token, whose text lies in the statement's and keeps its quotes.
  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] std::string_view text() const { return token_; }
  [[nodiscard]] bool in_executed_comment() const { return in_executed_comment_; }
  /// How many parentheses are open before the next token.
  [[nodiscard]] int depth() const { return depth_; }
  /// Whether the text has ended inside quotes.
  [[nodiscard]] bool unterminated() const { return unterminated_; }

  /// Whether the next token is this keyword (given in lower case) or this punctuation.
  [[nodiscard]] bool at(std::string_view word) const;
  [[nodiscard]] bool at_any(std::initializer_list<std::string_view> words) const;

  void skip();
  /// Skips a phrase such as "if not exists", if all of it comes next.
  bool take(std::string_view phrase);
  bool take_any(std::initializer_list<std::string_view> phrases);
  /// Skips to just past `phrase`, or to the end.
  bool find(std::string_view phrase);

  /// Takes an identifier, quoted or not.
  std::optional<std::string> take_name();
  /// Takes `table` or `schema.table`.
  std::optional<TableName> take_table(std::string_view default_schema);

 private:
  void skip_blanks();
  void read_quoted();

  std::string_view rest_;
  std::string_view token_;
  Kind kind_ = Kind::end;
  int depth_ = 0;
  bool backslash_escapes_;
  bool in_executed_comment_ = false;
  bool unterminated_ = false;
};

}  // namespace lockstep::query
