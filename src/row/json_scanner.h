#pragma once

#include <string>
#include <string_view>

#include "row/json.h"

namespace lockstep::row {

/// Takes JSON's tokens from the front of a text. A call that returns false found something else,
/// and may have moved on.
class JsonScanner {
 public:
  explicit JsonScanner(std::string_view text) : rest_(text) {}

  /// The next character after white space, or 0 at the end.
  char peek();
  /// Takes `token` if it is next; otherwise stays where it is.
  bool accept(char token);
  /// Takes a quoted string, and appends its value if there is an `out`.
  bool string(std::string* out);
  /// Takes all up to white space or one of `stops`.
  std::string_view word(std::string_view stops);
  bool at_end() { return peek() == 0 && rest_.empty(); }

 private:
  bool escape(std::string* out);
  bool code_unit(char32_t& unit);

  std::string_view rest_;
};

/// Reads a path, or returns false. It reuses what `path` has allocated.
bool scan_json_path(std::string_view text, JsonPath& path);

}  // namespace lockstep::row
