#pragma once

#include <string>
#include <string_view>

#include "base/errors.h"
#include "base/text.h"

// Messages are runs of netstrings ("5:hello,"): binary-safe, yet readable in a broker's console.
namespace lockstep {

class FieldWriter {
 public:
  FieldWriter& text(std::string_view bytes) {
    bytes_.append(std::to_string(bytes.size())).append(":").append(bytes).append(",");
    return *this;
  }

  template <typename Number>
  FieldWriter& number(Number value) {
    return text(fmt::format("{}", value));
  }

  [[nodiscard]] size_t size() const { return bytes_.size(); }
  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

/// Throws `corrupt`, naming the field that it was asked for.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  std::string_view text(std::string_view field) {
    const size_t colon = rest_.find(':');
    const auto size = parse_number<size_t>(rest_.substr(0, colon));
    if (colon == std::string_view::npos || !size) throw malformed(field, "is missing");
    rest_.remove_prefix(colon + 1);
    if (*size >= rest_.size() || rest_[*size] != ',') throw malformed(field, "is cut short");
    const std::string_view value = rest_.substr(0, *size);
    rest_.remove_prefix(*size + 1);
    return value;
  }

  template <typename Number>
  Number number(std::string_view field) {
    const auto value = parse_number<Number>(text(field));
    if (!value) throw malformed(field, "is not a number in range");
    return *value;
  }

  /// Reads the two fields that start a format: its name, and a version up to `version`.
  void expect_format(std::string_view name, int version) {
    if (text("format name") != name) throw malformed("format name", "is not lockstep's");
    if (const int found = number<int>("version"); found < 1 || found > version) {
      throw corrupt(
          "message has format version {}, and this lockstep reads {}: upgrade it, then "
          "retry the message",
          found, version);
    }
  }

  static Error malformed(std::string_view field, std::string_view fault) {
    return corrupt("malformed message: its {} {}", field, fault);
  }

 private:
  std::string_view rest_;
};

}  // namespace lockstep
