#include "first_run/keyspace/key_segments.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "rules/java_string.h"

namespace lockstep::first_run {
namespace {

constexpr size_t none = std::string_view::npos;
constexpr size_t max_segments = 48;
constexpr size_t shortest_secret = 16;
constexpr std::string_view digits = "0123456789";
constexpr std::string_view joiners = "._-";

// In `mask`, 9 is a digit and f a hex digit.
bool starts_as(std::string_view text, std::string_view mask) {
  const auto fits = [](unsigned char wanted, unsigned char byte) {
    if (wanted == '9') return std::isdigit(byte) != 0;
    return wanted == 'f' ? std::isxdigit(byte) != 0 : wanted == byte;
  };
  return std::ranges::equal(mask, text.substr(0, mask.size()), fits) &&
         (text.size() == mask.size() ||
          std::isalnum(static_cast<unsigned char>(text[mask.size()])) == 0);
}

// The value that `text` starts with, if its form is fixed. Such a value may hold dashes.
std::optional<Token> fixed_value(std::string_view text) {
  for (const auto& [form, mask] :
       {std::pair<Form, std::string_view>{Form::uuid, "ffffffff-ffff-ffff-ffff-ffffffffffff"},
        {Form::digest, "ffffffffffffffffffffffffffffffff"},
        {Form::date, "9999-99-99"}}) {
    if (starts_as(text, mask)) return Token{form, std::string(text.substr(0, mask.size()))};
  }
  return std::nullopt;
}

bool has_digit(std::string_view text) { return text.find_first_of(digits) != none; }

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of(digits) == none;
}

// An e-mail address, a code such as AB-1001, or bytes that are no text.
bool is_whole_value(std::string_view text) {
  const bool is_code = has_digit(text) && ascii_lower(text) != text &&
                       std::ranges::none_of(text, [](unsigned char c) { return std::islower(c); });
  return text.find('@') != none || (is_code && text.size() > 3) || printable(text) != text;
}

void add_word(std::string_view word, const Stems& tables, std::vector<Token>& tokens) {
  const size_t first_digit = std::min(word.find_first_of(digits), word.size());
  const std::string_view letters = word.substr(0, first_digit);
  if (is_number(word.substr(first_digit)) &&
      (letters.empty() || tables.contains(stem_of(letters)))) {
    if (!letters.empty()) tokens.push_back({Form::literal, std::string(letters)});
    tokens.push_back({Form::number, std::string(word.substr(first_digit))});
    return;
  }
  // As a value, what may be a session's id or a token is shown in no report.
  const bool looks_random = word.size() >= shortest_secret && has_digit(word);
  tokens.push_back({looks_random ? Form::text : Form::literal, std::string(word)});
}

std::vector<Token> tokens_of(std::string_view text, const Stems& tables) {
  if (text.starts_with('-') && is_number(text.substr(1)))
    return {{Form::number, std::string(text)}};
  const std::optional<Token> whole = fixed_value(text);
  if (whole && whole->text == text) return {*whole};
  if (is_whole_value(text)) return {{Form::text, std::string(text)}};
  std::vector<Token> tokens;
  while (!text.empty()) {
    const std::optional<Token> value = fixed_value(text);
    const size_t size =
        value ? value->text.size() : std::max<size_t>(text.find_first_of(joiners), 1);
    if (value) {
      tokens.push_back(*value);
    } else {
      add_word(text.substr(0, size), tables, tokens);
    }
    text.remove_prefix(std::min(size, text.size()));
  }
  return tokens;
}

}  // namespace

std::string Segment::signature() const {
  std::string all;
  for (const Token& token : tokens) {
    const std::string_view fixed = token.form == Form::literal ? token.text : std::string_view();
    all += fmt::format("{},{},{}", static_cast<int>(token.form), fixed.size(), fixed);
  }
  return all;
}

SplitKey split_key(std::string_view key, const Stems& tables) {
  SplitKey split;
  const size_t header = key.find(rules::java_header);
  const auto unwrapped =
      header == none ? std::nullopt : rules::read_java_string(key.substr(header));
  if (unwrapped) {
    split.java_prefix = key.substr(0, header);
    key = *unwrapped;
  }
  // Beside a colon, "_" and its like only join the words of a name.
  const std::string_view delimiters = key.find(':') == none ? "/|#,{}[] ._-" : ":/|#,{}[] ";
  while (split.segments.size() < max_segments) {
    const std::optional<Token> value = fixed_value(key);
    const size_t end = key.find_first_of(delimiters, value ? value->text.size() : 0);
    split.segments.push_back(
        {std::string(key.substr(0, end)), tokens_of(key.substr(0, end), tables)});
    if (end == none) return split;
    const std::string delimiter(1, key[end]);
    split.segments.push_back({delimiter, {{Form::literal, delimiter}}});
    key.remove_prefix(end + 1);
  }
  split.segments.push_back({std::string(key), {{Form::text, std::string(key)}}});
  return split;
}

}  // namespace lockstep::first_run
