// Maxwell's messages: one row, with values in JSON's own types and nothing about the columns'.

#include <algorithm>
#include <string>
#include <string_view>

#include "base/errors.h"
#include "base/text.h"
#include "row/column_text.h"
#include "sources/messages/formats/dialect.h"
#include "sources/messages/formats/spelling.h"

namespace lockstep::messages {
namespace {

using row::ColumnType;
using row::TextKind;

Row read_maxwell_row(JsonNode message, std::string_view type) {
  const JsonNode data = message["data"];
  if (!data.is_object())
    throw corrupt(R"(its "data" is no object: Maxwell's encrypt must be none)");
  if (type == "delete") return {.before = data};
  if (type != "update") return {.after = data};
  // An update that seems to change nothing had a minimal row image, or lost its NULLs.
  const JsonNode old = message["old"];
  return {old, data, true,
          old.is_object() && old.first() ? Row::Gap::unchanged : Row::Gap::unknown};
}

// Maxwell can keep the doubled quote with which the server lists a label.
std::string read_label(JsonNode value, const row::Column& column) {
  std::string text = value.text();
  std::string plain = without_escapes(text, "''");
  const bool is_doubled = plain != text && std::ranges::count(column.labels, text) == 0 &&
                          std::ranges::count(column.labels, plain) > 0;
  return is_doubled ? plain : text;
}

Reading read_set(JsonNode labels, const row::Column& column = {}) {
  std::string text;
  for (JsonNode label = labels.first(); label; label = label.next()) {
    if (!label.is_string()) return converted(std::nullopt);
    if (!text.empty()) text += ',';
    text += read_label(label, column);
  }
  return {std::move(text)};
}

// Maxwell adds up a BIT's bytes in Java's int, unless the 64th bit is set.
Reading read_bits(JsonNode value, const row::Column& column) {
  const std::optional<int64_t> number = parse_number<int64_t>(value.raw());
  if (!number) return converted(number_text(value.raw(), column));
  if (column.length > 32) return unknown("is a BIT of over 32 bits, which Maxwell garbles");
  return {std::to_string(static_cast<uint32_t>(*number))};
}

// Maxwell can take a ZEROFILL column for a signed one.
Reading read_integer(JsonNode value, const row::Column& column) {
  const std::optional<int64_t> number = parse_number<int64_t>(value.raw());
  if (!number || !column.is_unsigned) return converted(number_text(value.text(), column));
  const int bits = column.type == ColumnType::tinyint     ? 8
                   : column.type == ColumnType::smallint  ? 16
                   : column.type == ColumnType::mediumint ? 24
                   : column.type == ColumnType::integer   ? 32
                                                          : 64;
  const uint64_t mask = *number < 0 ? UINT64_MAX >> (64 - bits) : UINT64_MAX;
  return converted(number_text(std::to_string(static_cast<uint64_t>(*number) & mask), column));
}

Reading read_typed(JsonNode value, const row::Column& column) {
  if (column.type == ColumnType::bit) return read_bits(value, column);
  if (column.type == ColumnType::geometry) return unknown("is a geometry, which Maxwell rewrites");
  if (column.type == ColumnType::json) return {std::string(value.raw())};
  switch (row::text_kind(column)) {
    case TextKind::integer:
      return read_integer(value, column);
    case TextKind::decimal:
      return converted(number_text(value.text(), column));
    case TextKind::bytes: {
      const std::optional<std::string> bytes = from_base64(value.text());
      return converted(bytes ? std::optional(padded_bytes(*bytes, column)) : std::nullopt);
    }
    case TextKind::time:
      return unknown("is a TIME, which Maxwell wraps at 24 hours and moves to its JVM's zone");
    default:
      if (value.is_array()) return read_set(value, column);
      return converted(value.is_string() ? std::optional(read_label(value, column)) : std::nullopt);
  }
}

bool has_form_of_time(std::string_view text) {
  const auto fits = [](char letter, char wanted) {
    return wanted == '0' ? letter >= '0' && letter <= '9' : letter == wanted;
  };
  return std::ranges::equal(text.substr(0, text.find('.')), std::string_view("00:00:00"), fits);
}

bool has_form_of_geometry(std::string_view text) {
  if (!text.ends_with(')') && !text.ends_with(" EMPTY")) return false;
  std::string_view word = text.substr(0, text.find_first_of(" ("));
  if (word.starts_with("MULTI")) word.remove_prefix(5);
  return word == "POINT" || word == "LINESTRING" || word == "POLYGON" ||
         word == "GEOMETRYCOLLECTION";
}

/// Text whose type nothing states, unless it has the form of a value that Maxwell changes.
Reading unless_rewritten(Reading reading) {
  if (!reading.text) return reading;
  if (has_form_of_time(*reading.text) || has_form_of_geometry(*reading.text)) {
    return unknown(
        "may be a TIME or a geometry, which Maxwell changes: if it is text, add it to the rule's "
        "types");
  }
  if (reading.text->find("''") == std::string::npos) return reading;
  return unknown("may be a label whose quote Maxwell has doubled: add it to the rule's types");
}

class Maxwell : public Dialect {
 public:
  [[nodiscard]] Change read_change(JsonNode message) const override {
    const std::string type = required_text(message, "type");
    Change change{.schema = required_text(message, "database")};
    if (type == "insert" || type == "update" || type == "delete" || type == "bootstrap-insert") {
      change.kind = Change::Kind::rows;
      change.table = required_text(message, "table");
      change.rows = {read_maxwell_row(message, type)};
      change.primary_key = message["primary_key_columns"];
      change.committed_at = commit_time(message["ts"], 1s);
    } else if (type.starts_with("table-") || type.starts_with("database-")) {
      change.kind = Change::Kind::ddl;
      change.sql = required_text(message, "sql");
      change.committed_at = commit_time(message["ts"], 1ms);
    } else if (type != "bootstrap-start" && type != "bootstrap-complete" && type != "heartbeat") {
      throw corrupt(R"(its type "{}" is not one of Maxwell's)", printable(type.substr(0, 40)));
    }
    return change;
  }

  void describe(const Change& /*change*/, std::string_view /*name*/,
                Field& /*field*/) const override {}

  [[nodiscard]] Reading read_value(JsonNode value, const Field& field) const override {
    if (field.column) return read_typed(value, *field.column);
    if (field.use.as_json) return {value.text()};
    if (value.is_array()) return unless_rewritten(read_set(value));
    if (value.is_number()) return converted(plain_number(value.raw(), std::nullopt));
    if (!value.is_string()) return unknown("is a whole JSON document: name one value of it");
    return unless_rewritten(read_untyped_string(
        value.text(), field.use,
        "may be text or base64, and no setting of Maxwell's tells: add it to the rule's types"));
  }

  [[nodiscard]] std::string_view cure_for_absence() const override {
    return "set binlog_row_image=FULL and output_nulls=true, and keep it out of exclude_columns";
  }
};

}  // namespace

std::unique_ptr<Dialect> make_maxwell() { return std::make_unique<Maxwell>(); }

}  // namespace lockstep::messages
