#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "row/column.h"

namespace lockstep::row {

/// The most steps in a path. MySQL nests no document deeper.
inline constexpr size_t max_json_depth = 100;

/// The place of one value in a document.
struct JsonPath {
  struct Step {
    std::string member;
    std::optional<uint32_t> index;  ///< Set for a step into an array.
    bool operator==(const Step&) const = default;
  };

  /// Reads `$`, `$.user.id`, `$."odd name"` or `$.tags[0]`. Throws Error (invalid) for anything
  /// else, wildcards included.
  static JsonPath parse(std::string_view text);

  std::vector<Step> steps;
};

enum class JsonResult {
  found,    ///< A scalar, whose text was appended. JSON's null is the text "null".
  missing,  ///< SQL gives NULL: there is no such value, or the text is not JSON.
  unknown,  ///< An object, array or blob, or an edit with an unclear result. Only a sweep is safe.
};

/// Appends what JSON_UNQUOTE(JSON_EXTRACT(column, path)) returns for a scalar. The column is
/// MySQL's JSON or any string, and the cell is a value or partial. Throws Error (corrupt).
JsonResult append_json(const Column& column, const Cell& cell, const JsonPath& path,
                       std::string& out);

/// The same for a document that is UTF-8 text.
JsonResult append_json(std::string_view document, const JsonPath& path, std::string& out);

}  // namespace lockstep::row
