#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "row/json.h"
#include "rules/filter.h"

namespace lockstep::rules {

inline constexpr size_t max_template_size = 1024;
inline constexpr size_t max_keys_per_template = 1000;

/// Something that templates read from a row. A rule's templates share one list of them.
struct Input {
  enum class Kind { column, schema, table };

  Kind kind = Kind::column;
  std::string column;
  std::optional<row::JsonPath> path;
  std::string name;  ///< "id", "@table" or "doc->$.owner".
};

/// An input in one row image, or a template's text for it.
struct Value {
  /// In this order, a text is as definite as its least definite part: NULL gives no key whatever
  /// the unknown parts hold.
  enum class State { text, unknown, null };

  State state = State::unknown;
  std::string_view text;
};

/// A stretch of literal text, or one `${...}`.
struct Part {
  enum class Kind { literal, range, input, group, any };

  Kind kind = Kind::literal;
  std::string text;  ///< A literal's bytes, or a placeholder as written.

  uint32_t first = 0;  ///< A range has `count` numbers from here, padded to `width` digits.
  uint32_t count = 0;
  size_t width = 0;
  size_t stride = 1;  ///< How many variants pass before the range takes its next number.

  size_t input = 0;         ///< Its place in the rule's inputs.
  std::vector<Part> parts;  ///< A group's quoted template.
  std::vector<Filter> filters;
  std::optional<std::string> null_text;
};

/// Buffers that rendering reuses.
struct Scratch {
  std::string bytes;
  std::u16string units;
};

/// A key's spelling, such as "user:${id}:page:${1..5}".
struct Template {
  /// Adds what it reads to `inputs`. Throws Error.
  static Template parse(std::string_view text, std::vector<Input>& inputs);

  /// Replaces `out` with one of the `variants` keys. It holds a key only if the result is `text`.
  /// For a family it is a glob.
  Value::State render(std::span<const Value> values, size_t variant, Scratch& scratch,
                      std::string& out) const;

  /// The literal text that shows in every key, as a hashed group's does not.
  [[nodiscard]] std::string literal_text() const;

  std::string text;
  /// If set, a key is this prefix and then the text of `parts` as a serialised Java string.
  std::optional<std::string> java_prefix;
  std::vector<Part> parts;
  size_t variants = 1;     ///< The product of its ranges' sizes.
  bool is_family = false;  ///< It has `${*}`.
};

/// Appends the `index`th number of a range.
void append_range_number(const Part& range, size_t index, std::string& out);

}  // namespace lockstep::rules
