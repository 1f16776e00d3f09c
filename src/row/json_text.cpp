// Reads JSON that is stored as text, as all of MariaDB's is. It builds no tree, keeps numbers as
// they are written, as MariaDB does, and looks no further than the value.

#include "row/json.h"
#include "row/json_scanner.h"

namespace lockstep::row {
namespace {

constexpr std::string_view punctuation = ",:[]{}\"";

bool skip_value(JsonScanner& in) {
  size_t depth = 0;
  do {
    if (in.accept('{') || in.accept('[')) {
      ++depth;
    } else if (depth > 0 && (in.accept('}') || in.accept(']'))) {
      --depth;
    } else if (depth > 0 && (in.accept(',') || in.accept(':'))) {
      continue;
    } else if (in.peek() == '"' ? !in.string(nullptr) : in.word(punctuation).empty()) {
      return false;
    }
  } while (depth > 0);
  return true;
}

/// Each key is unescaped at the end of `scratch`, and taken off again.
bool enter_member(JsonScanner& in, std::string_view name, std::string& scratch) {
  if (!in.accept('{')) return false;
  const size_t start = scratch.size();
  do {
    const bool is_key = in.string(&scratch) && in.accept(':');
    const bool matches = std::string_view(scratch).substr(start) == name;
    scratch.resize(start);
    if (!is_key || matches) return is_key;
  } while (skip_value(in) && in.accept(','));
  return false;
}

bool enter_element(JsonScanner& in, uint32_t index) {
  if (!in.accept('[')) return index == 0;  // Any other value counts as an array of itself.
  for (; index > 0; --index) {
    if (!skip_value(in) || !in.accept(',')) return false;
  }
  return true;
}

bool is_literal_or_number(std::string_view word) {
  if (word == "true" || word == "false" || word == "null") return true;
  return word.find_first_not_of("+-.0123456789Ee") == std::string_view::npos &&
         word.find_first_of("0123456789") != std::string_view::npos;
}

}  // namespace

JsonResult append_json(std::string_view document, const JsonPath& path, std::string& out) {
  JsonScanner in(document);
  for (const JsonPath::Step& step : path.steps) {
    if (!(step.index ? enter_element(in, *step.index) : enter_member(in, step.member, out))) {
      return JsonResult::missing;
    }
  }
  const char first = in.peek();
  if (first == '{' || first == '[') return JsonResult::unknown;
  const size_t start = out.size();
  if (first == '"') {
    if (in.string(&out)) return JsonResult::found;
  } else if (const std::string_view word = in.word(punctuation); is_literal_or_number(word)) {
    out += word;
    return JsonResult::found;
  }
  out.resize(start);
  return JsonResult::missing;
}

}  // namespace lockstep::row
