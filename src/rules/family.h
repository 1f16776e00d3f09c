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

 private:
  std::vector<std::string> pieces_{""};  // The text around the stars.
};

}  // namespace lockstep::rules
