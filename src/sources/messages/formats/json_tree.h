#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::messages {

class JsonNode;

/// An index over JSON text. Unlike Json it copies nothing and leaves numbers as they are written:
/// a DECIMAL has up to 65 digits, and its trailing zeros are part of a key.
class JsonTree {
 public:
  /// `text` must outlive it. Throws Error (corrupt) if it is not JSON or is past a message's
  /// limits.
  explicit JsonTree(std::string_view text);

  [[nodiscard]] JsonNode root() const;

 private:
  friend class JsonNode;
  class Parser;

  /// A value or a member's name, in the order of the text.
  struct Token {
    uint32_t start = 0;
    uint32_t size = 0;
    uint32_t next = 0;  ///< The first token that is not inside this one.
  };

  std::string_view text_;
  std::vector<Token> tokens_;
};

/// One value of a JsonTree, or none. Looking inside what is no container finds none.
class JsonNode {
 public:
  JsonNode() = default;

  explicit operator bool() const { return tree_ != nullptr; }
  [[nodiscard]] bool is_null() const { return raw() == "null"; }
  [[nodiscard]] bool is_true() const { return raw() == "true"; }
  [[nodiscard]] bool is_boolean() const { return is_true() || raw() == "false"; }
  [[nodiscard]] bool is_string() const { return raw().starts_with('"'); }
  [[nodiscard]] bool is_array() const { return raw().starts_with('['); }
  [[nodiscard]] bool is_object() const { return raw().starts_with('{'); }
  [[nodiscard]] bool is_number() const {
    return raw().substr(0, 1).find_first_of("-0123456789") == 0;
  }

  /// As it is written. Empty if there is none.
  [[nodiscard]] std::string_view raw() const;
  /// A string's value, or any other value as it is written. Empty for null.
  [[nodiscard]] std::string text() const;

  /// An array's first element, or the name of an object's first member.
  [[nodiscard]] JsonNode first() const;
  /// What follows in the same container. A member's value follows its name.
  [[nodiscard]] JsonNode next() const;

  [[nodiscard]] JsonNode operator[](std::string_view name) const;
  /// The same for a column, whose name has no case.
  [[nodiscard]] JsonNode column(std::string_view name) const;
  [[nodiscard]] bool names_column(std::string_view name) const;

 private:
  friend class JsonTree;
  JsonNode(const JsonTree* tree, uint32_t index, uint32_t end)
      : tree_(index < end ? tree : nullptr), index_(index), end_(end) {}

  const JsonTree* tree_ = nullptr;
  uint32_t index_ = 0;
  uint32_t end_ = 0;  // Of its container.
};

}  // namespace lockstep::messages
