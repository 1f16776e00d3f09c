#include "row/json_scanner.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "row/bytes.h"
#include "row/charset.h"

namespace lockstep::row {
namespace {

bool is_space(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }

bool is_identifier(std::string_view name) {
  const auto is_letter = [](char c) {
    return (c & 0x80) != 0 || c == '_' || c == '$' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
  };
  return !name.empty() && is_letter(name.front()) &&
         std::ranges::all_of(name, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
}

bool scan_step(JsonScanner& in, JsonPath::Step& step) {
  step.member.clear();
  step.index.reset();
  if (in.accept('[')) {
    step.index = parse_number<uint32_t>(in.word("]"));
    return step.index && in.accept(']');
  }
  if (!in.accept('.')) return false;
  if (in.peek() == '"') return in.string(&step.member);
  step.member = in.word(".[");
  return is_identifier(step.member);
}

}  // namespace

char JsonScanner::peek() {
  while (!rest_.empty() && is_space(rest_.front())) rest_.remove_prefix(1);
  return rest_.empty() ? '\0' : rest_.front();
}

bool JsonScanner::accept(char token) {
  if (peek() != token) return false;
  rest_.remove_prefix(1);
  return true;
}

std::string_view JsonScanner::word(std::string_view stops) {
  peek();
  const auto* const end = std::ranges::find_if(
      rest_, [&](char c) { return is_space(c) || stops.find(c) != std::string_view::npos; });
  const std::string_view taken(rest_.begin(), end);
  rest_.remove_prefix(taken.size());
  return taken;
}

bool JsonScanner::string(std::string* out) {
  if (!accept('"')) return false;
  while (true) {
    const auto* const end =
        std::ranges::find_if(rest_, [](char c) { return c == '"' || c == '\\'; });
    if (end == rest_.end()) return false;
    if (out != nullptr) out->append(rest_.begin(), end);
    rest_ = {end + 1, rest_.end()};
    if (*end == '"') return true;
    if (!escape(out)) return false;
  }
}

bool JsonScanner::escape(std::string* out) {
  constexpr std::string_view letters = "bfnrt";
  constexpr std::string_view controls = "\b\f\n\r\t";
  if (rest_.empty()) return false;
  const char letter = rest_.front();
  rest_.remove_prefix(1);
  if (letter != 'u') {
    const size_t index = letters.find(letter);
    if (out != nullptr) *out += index == std::string_view::npos ? letter : controls[index];
    return true;
  }
  char32_t code_point = 0;
  if (!code_unit(code_point)) return false;
  if (is_high_surrogate(code_point)) {
    if (!rest_.starts_with("\\u")) return false;
    rest_.remove_prefix(2);
    char32_t low = 0;
    if (!code_unit(low)) return false;
    code_point = join_surrogates(code_point, low);
  }
  if (out != nullptr) append_code_point(code_point, *out);
  return true;
}

bool JsonScanner::code_unit(char32_t& unit) {
  const std::optional<std::string> bytes = from_hex(rest_.substr(0, 4));
  if (!bytes || bytes->size() != 2) return false;
  unit = static_cast<char32_t>(big_endian(*bytes));
  rest_.remove_prefix(4);
  return true;
}

bool scan_json_path(std::string_view text, JsonPath& path) {
  JsonScanner in(text);
  if (!in.accept('$')) return false;
  size_t count = 0;
  for (; !in.at_end(); ++count) {
    if (count == max_json_depth) return false;
    if (count == path.steps.size()) path.steps.emplace_back();
    if (!scan_step(in, path.steps[count])) return false;
  }
  path.steps.resize(count);
  return true;
}

JsonPath JsonPath::parse(std::string_view text) {
  JsonPath path;
  if (!scan_json_path(text, path)) {
    throw invalid(R"({} is not a JSON path to one value, such as $.user.id, $."odd name" or )"
                  "$.tags[0], of at most {} steps",
                  printable(text.substr(0, 100)), max_json_depth);
  }
  return path;
}

}  // namespace lockstep::row
