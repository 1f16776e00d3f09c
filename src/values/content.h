#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sources/mysql/client/connection.h"
#include "values/options.h"

// From a select's rows to a key's value. No I/O.
namespace lockstep::values {

/// What a key holds: a string, or in the format `hash` fields.
struct Content {
  std::string text;
  std::map<std::string, std::string> fields;

  bool operator==(const Content&) const = default;
};

/// What the database says of one key.
struct Loaded {
  std::optional<Content> content;  ///< Unset if the key should not exist.
  bool has_rows = false;
  std::string problem;  ///< Why the select has no answer for this key.
};

/// Spells the rows of one result.
class Renderer {
 public:
  /// Uses the first `width` columns. Throws Error (invalid) if they do not suit the format.
  Renderer(Format format, const mysql::Result& result, size_t width);

  [[nodiscard]] Loaded render(std::span<const mysql::Row* const> rows) const;

 private:
  void append_object(const mysql::Row& row, std::string& out) const;

  Format format_;
  std::span<const std::string> names_;
  std::span<const mysql::ValueKind> kinds_;
  std::vector<std::string> labels_;  // The names as JSON, each with its colon.
};

/// A column's text as a key or a string value has it: a BIT's bytes become an integer.
std::string plain_text(mysql::ValueKind kind, const std::string& value);

/// "00042" as "42".
std::string_view without_padding(std::string_view number);

}  // namespace lockstep::values
