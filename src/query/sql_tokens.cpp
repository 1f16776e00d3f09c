#include "query/sql_tokens.h"

#include <algorithm>

#include "base/text.h"

namespace lockstep::query {
namespace {

bool is_blank(unsigned char c) { return c <= ' '; }

bool is_word_byte(unsigned char c) {
  return c >= 0x80 || c == '_' || c == '$' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') ||
         (c >= 'A' && c <= 'Z');
}

std::string_view after(std::string_view text, std::string_view end) {
  const size_t at = text.find(end);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + end.size());
}

}  // namespace

SqlTokens::SqlTokens(std::string_view sql, bool backslash_escapes)
    : rest_(sql), backslash_escapes_(backslash_escapes) {
  skip();
}

void SqlTokens::skip_blanks() {
  while (!rest_.empty()) {
    if (is_blank(rest_.front())) {
      rest_.remove_prefix(1);
    } else if (rest_.starts_with("/*!") || rest_.starts_with("/*M!")) {
      rest_ = after(rest_, "!");
      rest_.remove_prefix(std::min(rest_.find_first_not_of("0123456789"), rest_.size()));
      in_executed_comment_ = true;
    } else if (in_executed_comment_ && rest_.starts_with("*/")) {
      rest_.remove_prefix(2);
      in_executed_comment_ = false;
    } else if (rest_.starts_with("/*")) {
      rest_ = after(rest_.substr(2), "*/");
    } else if (rest_.starts_with('#') ||
               (rest_.starts_with("--") && (rest_.size() == 2 || is_blank(rest_[2])))) {
      rest_ = after(rest_, "\n");
    } else {
      return;
    }
  }
}

// Double quotes count as a name's, as under ANSI_QUOTES: where a name is due, a string cannot be.
void SqlTokens::read_quoted() {
  const char quote = rest_.front();
  kind_ = quote == '\'' ? Kind::string : Kind::quoted_name;
  for (size_t i = 1; i < rest_.size(); ++i) {
    const bool escape = rest_[i] == '\\' && backslash_escapes_ && quote != '`';
    const bool doubled = rest_[i] == quote && rest_.substr(i + 1).starts_with(quote);
    if (escape || doubled) {
      ++i;
    } else if (rest_[i] == quote) {
      token_ = rest_.substr(0, i + 1);
      return;
    }
  }
  token_ = rest_;
  kind_ = Kind::string;
  unterminated_ = true;
}

void SqlTokens::skip() {
  if (at("(")) ++depth_;
  if (at(")")) --depth_;
  skip_blanks();
  if (rest_.empty()) {
    kind_ = Kind::end;
    token_ = {};
  } else if (rest_.front() == '\'' || rest_.front() == '"' || rest_.front() == '`') {
    read_quoted();
  } else {
    const auto size =
        static_cast<size_t>(std::ranges::find_if_not(rest_, is_word_byte) - rest_.begin());
    kind_ = size == 0 ? Kind::punctuation : Kind::word;
    token_ = rest_.substr(0, std::max<size_t>(size, 1));
  }
  rest_.remove_prefix(token_.size());
}

bool SqlTokens::at(std::string_view word) const {
  return token_.size() == word.size() && ascii_lower(token_) == word;
}

bool SqlTokens::at_any(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words, [this](std::string_view word) { return at(word); });
}

bool SqlTokens::take(std::string_view phrase) {
  SqlTokens ahead = *this;
  for (; !phrase.empty(); phrase = after(phrase, " ")) {
    if (!ahead.at(phrase.substr(0, phrase.find(' ')))) return false;
    ahead.skip();
  }
  *this = ahead;
  return true;
}

bool SqlTokens::take_any(std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [this](std::string_view phrase) { return take(phrase); });
}

bool SqlTokens::find(std::string_view phrase) {
  for (; !done(); skip()) {
    if (take(phrase)) return true;
  }
  return false;
}

std::optional<std::string> SqlTokens::take_name() {
  std::string name;
  if (kind_ == Kind::word) {
    name = token_;
  } else if (kind_ == Kind::quoted_name) {
    for (size_t i = 1; i + 1 < token_.size(); ++i) {
      name += token_[i];
      if (token_[i] == token_.front()) ++i;
    }
  } else {
    return std::nullopt;
  }
  skip();
  return name;
}

std::optional<TableName> SqlTokens::take_table(std::string_view default_schema) {
  take(".");  // ODBC's ".table".
  std::optional<std::string> first = take_name();
  if (!first) return std::nullopt;
  if (!take(".")) return TableName{std::string(default_schema), *first};
  return TableName{*first, take_name().value_or("")};
}

}  // namespace lockstep::query
