#include "sources/messages/formats/debezium_values.h"

#include <algorithm>

#include "base/text.h"
#include "row/bytes.h"
#include "row/column_text.h"
#include "sources/messages/formats/spelling.h"

namespace lockstep::messages {
namespace {

using row::ColumnType;
using row::TextKind;

enum class Encoding {
  integer,
  year,
  text,
  label,
  unscaled,  ///< Base64 of a decimal's digits.
  floating,
  bytes,
  bits,
  days,
  millis,
  micros,
  time_micros,
  iso_timestamp,
  geometry,
  rounded_time,  ///< time.precision.mode=connect
  other,
};

struct Named {
  std::string_view name;
  Encoding encoding;
};

constexpr Named encodings[] = {
    {"int8", Encoding::integer},
    {"int16", Encoding::integer},
    {"int32", Encoding::integer},
    {"int64", Encoding::integer},
    {"boolean", Encoding::integer},
    {"string", Encoding::text},
    {"float", Encoding::floating},
    {"double", Encoding::floating},
    {"bytes", Encoding::bytes},
    {"io.debezium.data.Bits", Encoding::bits},
    {"io.debezium.data.Enum", Encoding::label},
    {"io.debezium.data.EnumSet", Encoding::text},
    {"io.debezium.data.Json", Encoding::text},
    {"io.debezium.data.Uuid", Encoding::text},
    {"io.debezium.data.geometry.Geometry", Encoding::geometry},
    {"io.debezium.data.geometry.Point", Encoding::geometry},
    {"io.debezium.time.Date", Encoding::days},
    {"io.debezium.time.MicroTime", Encoding::time_micros},
    {"io.debezium.time.MicroTimestamp", Encoding::micros},
    {"io.debezium.time.Timestamp", Encoding::millis},
    {"io.debezium.time.Year", Encoding::year},
    {"io.debezium.time.ZonedTimestamp", Encoding::iso_timestamp},
    {"org.apache.kafka.connect.data.Date", Encoding::days},
    {"org.apache.kafka.connect.data.Decimal", Encoding::unscaled},
    {"org.apache.kafka.connect.data.Time", Encoding::rounded_time},
    {"org.apache.kafka.connect.data.Timestamp", Encoding::rounded_time},
};

// In an ENUM's label.
constexpr std::string_view escaped_comma = "\\,";

constexpr std::string_view needs_schema =
    "cannot be read without its type: set value.converter.schemas.enable=true, or add it to the "
    "rule's types";
constexpr std::string_view needs_precision =
    "may show any number of digits of a second: set column.propagate.source.type=.* with "
    "value.converter.schemas.enable=true, or add it to the rule's types";
constexpr std::string_view needs_bytes =
    "may be text, hex or base64: set binary.handling.mode=bytes, or for a text column "
    "column.propagate.source.type=.*";
constexpr std::string_view zero_date_doubt =
    "is the start of 1970 or a zero date, and no setting of Debezium's tells which";

Encoding stated_encoding(JsonNode schema) {
  const std::string name = (schema["name"] ? schema["name"] : schema["type"]).text();
  const auto* found = std::ranges::find(encodings, name, &Named::name);
  return found == std::end(encodings) ? Encoding::other : found->encoding;
}

Encoding usual_encoding(JsonNode value, const row::Column& column) {
  if (value.is_boolean()) return Encoding::integer;
  if (column.type == ColumnType::enumeration) return Encoding::label;
  if (column.type == ColumnType::bit) return Encoding::bits;
  if (column.type == ColumnType::geometry) return Encoding::geometry;
  switch (row::text_kind(column)) {
    case TextKind::integer:
      return value.is_string() ? Encoding::unscaled : Encoding::integer;
    case TextKind::decimal:
      if (value.is_number()) return Encoding::floating;
      return from_base64(value.text()) ? Encoding::unscaled : Encoding::text;
    case TextKind::date:
      return Encoding::days;
    case TextKind::time:
      return Encoding::time_micros;
    case TextKind::datetime:
      return column.scale <= 3 ? Encoding::millis : Encoding::micros;
    case TextKind::timestamp:
      return Encoding::iso_timestamp;
    case TextKind::bytes:
      return Encoding::bytes;
    default:
      return Encoding::text;
  }
}

bool is_of_kind(const Field& field, TextKind kind) {
  return field.column && row::text_kind(*field.column) == kind;
}

Reading read_number(const std::optional<std::string>& number, const Field& field) {
  return converted(number && field.column ? number_text(*number, *field.column) : number);
}

Reading read_integer(JsonNode value, const Field& field) {
  if (value.is_boolean()) return {value.is_true() ? "1" : "0"};
  const std::optional<int64_t> number = parse_number<int64_t>(value.raw());
  if (!number || *number >= 0) return read_number(plain_number(value.raw(), 0), field);
  // A BIGINT UNSIGNED above 2^63-1 comes wrapped into Java's long.
  if (field.column) {
    const bool wrapped = field.column->is_unsigned && field.column->type == ColumnType::bigint;
    return read_number(wrapped ? std::to_string(static_cast<uint64_t>(*number)) : value.text(),
                       field);
  }
  if (!field.schema) return unknown(needs_schema);
  if (field.schema["type"].text() != "int64") return {value.text()};
  return unknown(
      "is negative, or else an overflown BIGINT UNSIGNED: set "
      "column.propagate.source.type=.*, or bigint.unsigned.handling.mode=precise if it "
      "is unsigned");
}

Reading read_unscaled(JsonNode value, const Field& field) {
  std::optional<size_t> scale = parse_number<uint8_t>(field.schema["parameters"]["scale"].text());
  if (!scale && field.column) scale = field.column->scale;
  if (!scale) return converted(std::nullopt);
  // The converter's decimal.format=NUMERIC
  if (value.is_number()) return read_number(plain_number(value.raw(), scale), field);
  const std::string text = value.text();
  if (!field.schema && is_of_kind(field, TextKind::decimal) && plain_number(text, 0) == text) {
    return unknown("may be digits or base64: set value.converter.schemas.enable=true");
  }
  const std::optional<std::string> bytes = from_base64(text);
  return read_number(bytes ? unscaled_decimal(*bytes, *scale) : std::nullopt, field);
}

Reading read_floating(JsonNode value, const Field& field) {
  constexpr uint32_t digits_of_a_double = 15;
  if (is_of_kind(field, TextKind::decimal) && field.column->length <= digits_of_a_double) {
    return read_number(value.text(), field);
  }
  return unknown(
      "is a floating-point number: if it is a DECIMAL, set "
      "decimal.handling.mode=precise");
}

Reading read_string(JsonNode value, const Field& field) {
  if (!value.is_string()) return converted(std::nullopt);
  if (is_of_kind(field, TextKind::decimal)) return read_number(value.text(), field);
  const bool may_be_bytes = field.column
                                ? is_of_kind(field, TextKind::bytes)
                                : !field.schema["name"] && (field.use.as_hex || field.use.as_uuid);
  return may_be_bytes ? unknown(needs_bytes) : Reading{value.text()};
}

Reading read_bytes(JsonNode value, const Field& field) {
  const std::optional<std::string> bytes = from_base64(value.text());
  if (!bytes || !field.column) return converted(bytes);
  const bool too_long =
      field.column->type == ColumnType::fixed_string && bytes->size() > field.column->length;
  return too_long ? unknown(needs_bytes) : Reading{padded_bytes(*bytes, *field.column)};
}

Reading read_bits(JsonNode value) {
  const std::optional<std::string> bytes = from_base64(value.text());
  if (!bytes || bytes->size() > sizeof(uint64_t)) return converted(std::nullopt);
  return {std::to_string(row::little_endian(*bytes))};
}

/// The server keeps the SRID, and then the well-known binary form.
Reading read_geometry(JsonNode value) {
  const std::optional<std::string> shape = from_base64(value["wkb"].text());
  if (!shape || shape->empty()) return converted(std::nullopt);
  const uint32_t srid = parse_number<uint32_t>(value["srid"].raw()).value_or(0);
  std::string bytes;
  for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(srid >> shift);
  return {bytes + *shape};
}

std::optional<int64_t> as_micros(JsonNode count, int64_t micros_each) {
  const std::optional<int64_t> number = parse_number<int64_t>(count.raw());
  int64_t micros = 0;
  if (!number || __builtin_mul_overflow(*number, micros_each, &micros)) return std::nullopt;
  return micros;
}

Reading read_date(JsonNode days) {
  const std::optional<int64_t> micros = as_micros(days, int64_t{86'400} * 1'000'000);
  std::optional<std::string> text = micros ? datetime_text(*micros, 0) : std::nullopt;
  if (text) text->resize(10);
  return converted(std::move(text));
}

/// The encoding holds `most` digits of a second. A value that uses the last proves that the column
/// shows them all.
Reading read_time(std::optional<int64_t> micros, size_t most, const Field& field,
                  std::optional<std::string> (*spell)(int64_t, size_t)) {
  if (!micros) return converted(std::nullopt);
  if (field.column) return converted(spell(*micros, field.column->scale));
  std::optional<std::string> text = spell(*micros, most);
  if (text && text->ends_with('0') && !field.use.only_as_date) return unknown(needs_precision);
  return converted(std::move(text));
}

std::optional<int64_t> parse_iso_timestamp(std::string_view text) {
  return text.ends_with('Z') ? parse_datetime(text.substr(0, text.size() - 1)) : std::nullopt;
}

Reading read_iso_timestamp(const std::string& text, const Field& field) {
  const std::optional<int64_t> micros = parse_iso_timestamp(text);
  if (!micros || field.column || field.trims_fractions) {
    return read_time(micros, 6, field, datetime_text);
  }
  return converted(datetime_text(*micros, fraction_digits(text.substr(0, text.size() - 1))));
}

/// Where a column cannot be NULL, a zero date comes as the first moment of 1970.
bool may_be_zero_date(JsonNode value, Encoding encoding, const Field& field) {
  if (field.schema["optional"].is_true()) return false;
  if (encoding == Encoding::iso_timestamp) return parse_iso_timestamp(value.text()) == 0;
  return value.raw() == "0" && (encoding == Encoding::days || encoding == Encoding::millis ||
                                encoding == Encoding::micros);
}

Reading read_untyped(JsonNode value, const Field& field) {
  if (value.is_string()) {
    std::string text = value.text();
    if (!field.use.as_json && text.find(escaped_comma) != std::string::npos)
      return unknown(needs_schema);
    if (!parse_iso_timestamp(text)) {
      return read_untyped_string(std::move(text), field.use, needs_schema);
    }
    if (may_be_zero_date(value, Encoding::iso_timestamp, field)) return unknown(zero_date_doubt);
    Reading reading = read_iso_timestamp(text, field);
    reading.assumption = "a TIMESTAMP, and not as text";
    return reading;
  }
  const bool is_whole = value.is_boolean() || parse_number<int64_t>(value.raw());
  if (!is_whole || field.use.as_date) return unknown(needs_schema);
  Reading reading = read_integer(value, field);
  if (!value.is_boolean()) reading.assumption = "an integer, and not as a date or time";
  return reading;
}

}  // namespace

Reading read_debezium_value(JsonNode value, const Field& field) {
  if (!field.schema && !field.column) return read_untyped(value, field);
  const JsonNode parameters = field.schema["parameters"];
  if (parameters["masked"] || parameters["truncateLength"]) {
    return unknown("is masked or cut: take it out of column.mask.* and column.truncate.*");
  }
  const Encoding encoding =
      field.schema ? stated_encoding(field.schema) : usual_encoding(value, *field.column);
  if (may_be_zero_date(value, encoding, field)) return unknown(zero_date_doubt);
  switch (encoding) {
    case Encoding::integer:
      return read_integer(value, field);
    case Encoding::year:
      return converted(number_text(value.raw(), {.type = ColumnType::year}));
    case Encoding::text:
      return read_string(value, field);
    case Encoding::label:
      return {without_escapes(value.text(), escaped_comma)};
    case Encoding::unscaled:
      return read_unscaled(value, field);
    case Encoding::floating:
      return read_floating(value, field);
    case Encoding::bytes:
      return read_bytes(value, field);
    case Encoding::bits:
      return read_bits(value);
    case Encoding::days:
      return read_date(value);
    case Encoding::millis:
      return read_time(as_micros(value, 1000), 3, field, datetime_text);
    case Encoding::micros:
      return read_time(as_micros(value, 1), 6, field, datetime_text);
    case Encoding::time_micros:
      return read_time(as_micros(value, 1), 6, field, time_text);
    case Encoding::iso_timestamp:
      return read_iso_timestamp(value.text(), field);
    case Encoding::geometry:
      return read_geometry(value);
    case Encoding::rounded_time:
      return unknown(
          "has lost its microseconds: set time.precision.mode=adaptive_time_microseconds");
    case Encoding::other:
      break;
  }
  return unknown(
      "has an encoding that lockstep does not know: leave time.precision.mode and "
      "converters at their defaults");
}

}  // namespace lockstep::messages
