#include "row/json.h"

#include <algorithm>
#include <ranges>

#include "base/errors.h"
#include "row/bytes.h"
#include "row/charset.h"
#include "row/column_text.h"
#include "row/inflate.h"
#include "row/json_binary.h"
#include "row/json_scanner.h"

namespace lockstep::row {
namespace {

using Step = JsonPath::Step;

struct Edit {
  enum class Kind : uint8_t { replace, insert, remove };
  Kind kind;
  std::string_view path;
  std::string_view value;
};

void split_edits(std::string_view bytes, std::vector<Edit>& edits) {
  edits.clear();
  for (ByteReader in(bytes); !in.empty();) {
    const uint8_t kind = in.byte();
    if (kind > static_cast<uint8_t>(Edit::Kind::remove)) {
      throw corrupt("JSON edit {} is not known", kind);
    }
    Edit edit{.kind = static_cast<Edit::Kind>(kind), .path = in.packed_string()};
    if (edit.kind != Edit::Kind::remove) edit.value = in.packed_string();
    edits.push_back(edit);
  }
}

/// Follows a value back through the edits of a partial update, last first, until one of them wrote
/// it or the old document is reached. So no document is ever built.
class EditTracer {
 public:
  JsonResult append(const Cell& cell, const JsonPath& path, std::string& out) {
    split_edits(cell.bytes, edits_);
    wanted_ = path.steps;
    may_be_appended_ = false;
    const JsonResult result = trace(cell, out);
    return result == JsonResult::missing && may_be_appended_ ? JsonResult::unknown : result;
  }

 private:
  JsonResult trace(const Cell& cell, std::string& out) {
    for (const auto& edit : std::views::reverse(edits_)) {
      if (const std::optional<JsonResult> result = undo(edit, out)) return *result;
    }
    if (cell.before == nullptr || cell.before->state != Cell::State::value) {
      return JsonResult::unknown;
    }
    return append_binary_json(cell.before->bytes, wanted_, out);
  }

  /// Gives the result if this edit decides it. Otherwise leaves in `wanted_` where the value was
  /// before the edit.
  std::optional<JsonResult> undo(const Edit& edit, std::string& out) {
    if (!scan_json_path(edit.path, edited_)) return JsonResult::unknown;
    const std::vector<Step>& edited = edited_.steps;
    const auto [theirs, ours] = std::ranges::mismatch(edited, wanted_);

    if (theirs == edited.end()) {  // The edit is of the value, or of something that holds it.
      if (edit.kind != Edit::Kind::remove) {
        return append_binary_json(edit.value, {ours, wanted_.end()}, out);
      }
      if (edited.empty() || !edited.back().index) return JsonResult::missing;
      ++*(ours - 1)->index;
      return std::nullopt;
    }
    // [0] can stand for the value itself, so such paths may meet although they differ.
    if (ours == wanted_.end() || theirs->index.has_value() != ours->index.has_value()) {
      return JsonResult::unknown;
    }
    const bool shifts =
        ours->index && theirs + 1 == edited.end() && edit.kind != Edit::Kind::replace;
    if (shifts && *theirs->index < *ours->index) {
      ours->index = edit.kind == Edit::Kind::insert ? *ours->index - 1 : *ours->index + 1;
    } else if (shifts && edit.kind == Edit::Kind::insert) {
      may_be_appended_ = true;
    }
    return std::nullopt;
  }

  std::vector<Edit> edits_;
  std::vector<Step> wanted_;
  JsonPath edited_;
  bool may_be_appended_ = false;  // An insert past an array's end lands at its end.
};

}  // namespace

JsonResult append_json(const Column& column, const Cell& cell, const JsonPath& path,
                       std::string& out) {
  if (cell.state == Cell::State::partial) {
    thread_local EditTracer tracer;
    return tracer.append(cell, path, out);
  }
  if (column.type == ColumnType::json) return append_binary_json(cell.bytes, path.steps, out);
  if (column.type == ColumnType::blob && column.charset != nullptr &&
      column.charset->form == Charset::Form::utf8) {
    return append_json(cell.bytes, path, out);
  }
  thread_local std::string text;
  text.clear();
  if (!append_text(column, cell, text)) return JsonResult::unknown;
  const JsonResult result = append_json(text, path, out);
  release_if_large(text);
  return result;
}

}  // namespace lockstep::row
