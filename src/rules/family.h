#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep::rules {

/// The keys that a template with `${*}` stands for.
class Family {
 public:
  /// In `glob` a star is any text, and a backslash takes the meaning from the next byte.
  explicit Family(std::string_view glob);

  /// The text that starts all its keys.
  [[nodiscard]] const std::string& prefix() const { return pieces_.front(); }
  [[nodiscard]] bool holds(std::string_view key) const;
  /// Whether all keys of `other` are among its own.
  [[nodiscard]] bool holds(const Family& other) const;
  /// The words that each of its keys has whole. They point into it.
  [[nodiscard]] std::vector<std::string_view> words() const;

 private:
  std::vector<std::string> pieces_{""};  // The text around the stars.
};

/// Whether it is a letter or a digit, as opposed to a separator.
bool is_word_byte(unsigned char byte);
/// Removes the first word from `text`, with the separators before it. Empty if there is none.
std::string_view take_word(std::string_view& text);

}  // namespace lockstep::rules
