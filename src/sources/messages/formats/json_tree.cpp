#include "sources/messages/formats/json_tree.h"

#include <unicode/utf8.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "row/json_scanner.h"
#include "rules/filter.h"
#include "sources/messages/formats/reader.h"

namespace lockstep::messages {
namespace {

bool is_plain_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 128 && byte != '\\'; });
}

}  // namespace

class JsonTree::Parser {
 public:
  Parser(std::string_view text, std::vector<Token>& tokens) : text_(text), tokens_(tokens) {}

  void parse() {
    value(0);
    skip_space();
    if (at_ < text_.size()) fail("the end");
  }

 private:
  void value(size_t depth) {
    skip_space();
    const size_t index = tokens_.size();
    const uint32_t start = at_;
    tokens_.emplace_back();
    if (accept("\"")) {
      string();
    } else if (accept("{")) {
      container("}", depth + 1);
    } else if (accept("[")) {
      container("]", depth + 1);
    } else if (!accept("null") && !accept("true") && !accept("false")) {
      number();
    }
    tokens_[index] = {start, at_ - start, static_cast<uint32_t>(tokens_.size())};
  }

  void container(std::string_view closer, size_t depth) {
    if (depth > max_message_depth) {
      throw corrupt("it is nested deeper than {} levels", max_message_depth);
    }
    skip_space();
    if (accept(closer)) return;
    do {
      if (closer == "}") member_name();
      value(depth);
      skip_space();
    } while (accept(","));
    if (!accept(closer)) fail(fmt::format(R"("," or "{}")", closer));
  }

  void member_name() {
    skip_space();
    if (peek() != '"') fail("a name in double quotes");
    value(0);
    skip_space();
    if (!accept(":")) fail(R"(":")");
  }

  void string() {
    for (uint8_t byte = peek(); byte != '"'; byte = peek()) {
      if (byte < ' ') fail("a closing quote");
      if (byte >= 128) {
        character();
        continue;
      }
      ++at_;
      if (byte == '\\') escape();
    }
    ++at_;
  }

  void escape() {
    if (accept("u")) {
      for (int digit = 0; digit < 4; ++digit) {
        if (!accept_one_of("0123456789abcdefABCDEF")) fail("four hexadecimal digits");
      }
    } else if (!accept_one_of(R"("\/bfnrt)")) {
      fail(R"(an escape such as \n)");
    }
  }

  void character() {
    UChar32 code_point = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): inside ICU's macro.
    U8_NEXT(text_, at_, text_.size(), code_point);
    if (code_point < 0) throw corrupt("it is not UTF-8 at byte {}", at_);
  }

  void number() {
    accept("-");
    if (!accept("0")) digits("a value");
    if (accept(".")) digits("a digit");
    if (!accept_one_of("eE")) return;
    accept_one_of("+-");
    digits("a digit");
  }

  void digits(std::string_view wanted) {
    const uint32_t start = at_;
    while (peek() >= '0' && peek() <= '9') ++at_;
    if (at_ == start) fail(wanted);
  }

  void skip_space() {
    while (peek() == ' ' || peek() == '\n' || peek() == '\r' || peek() == '\t') ++at_;
  }

  [[nodiscard]] uint8_t peek() const { return at_ < text_.size() ? text_[at_] : 0; }

  bool accept(std::string_view word) {
    if (static_cast<char>(peek()) != word.front() || !text_.substr(at_).starts_with(word))
      return false;
    at_ += word.size();
    return true;
  }

  bool accept_one_of(std::string_view letters) {
    if (letters.find(static_cast<char>(peek())) == std::string_view::npos) return false;
    ++at_;
    return true;
  }

  [[noreturn]] void fail(std::string_view wanted) const {
    if (at_ == text_.size()) throw corrupt("it is not JSON: it ends where {} should come", wanted);
    throw corrupt("it is not JSON: {} should come at byte {}", wanted, at_ + 1);
  }

  std::string_view text_;
  std::vector<Token>& tokens_;
  uint32_t at_ = 0;
};

JsonTree::JsonTree(std::string_view text) : text_(text) {
  if (text.size() > max_message_bytes) {
    throw corrupt("it is larger than {} MiB", max_message_bytes >> 20);
  }
  tokens_.reserve(std::min<size_t>(text.size() / 4, 4096));
  Parser(text, tokens_).parse();
}

JsonNode JsonTree::root() const { return {this, 0, 1}; }

std::string_view JsonNode::raw() const {
  if (!*this) return {};
  const JsonTree::Token& token = tree_->tokens_[index_];
  return tree_->text_.substr(token.start, token.size);
}

std::string JsonNode::text() const {
  if (!is_string()) return std::string(is_null() ? "" : raw());
  std::string value;
  if (!row::JsonScanner(raw()).string(&value)) {
    throw corrupt("a string in it holds half of a surrogate pair");
  }
  return value;
}

JsonNode JsonNode::first() const {
  return *this ? JsonNode(tree_, index_ + 1, tree_->tokens_[index_].next) : JsonNode();
}

JsonNode JsonNode::next() const {
  return *this ? JsonNode(tree_, tree_->tokens_[index_].next, end_) : JsonNode();
}

JsonNode JsonNode::operator[](std::string_view name) const {
  if (!is_object()) return {};
  for (JsonNode key = first(); key; key = key.next().next()) {
    if (key.raw().size() == name.size() + 2 && key.raw().substr(1).starts_with(name)) {
      return key.next();
    }
  }
  return {};
}

JsonNode JsonNode::column(std::string_view name) const {
  if (const JsonNode exact = (*this)[name]; exact || !is_object()) return exact;
  for (JsonNode key = first(); key; key = key.next().next()) {
    if (key.names_column(name)) return key.next();
  }
  return {};
}

bool JsonNode::names_column(std::string_view name) const {
  if (!is_string()) return false;
  const std::string_view written = raw().substr(1, raw().size() - 2);
  if (!is_plain_ascii(written)) return rules::folded(text()) == rules::folded(name);
  return written.size() == name.size() && ascii_lower(written) == ascii_lower(name);
}

}  // namespace lockstep::messages
