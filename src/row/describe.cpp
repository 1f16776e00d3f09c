#include <algorithm>

#include "base/text.h"
#include "row/bytes.h"
#include "row/charset.h"
#include "row/column.h"

namespace lockstep::row {
namespace {

struct NamedType {
  std::string_view name;
  ColumnType type;
  uint32_t length = 0;
  Spelling spelling = Spelling::plain;
};

constexpr NamedType named_types[] = {
    {"tinyint", ColumnType::tinyint},
    {"smallint", ColumnType::smallint},
    {"mediumint", ColumnType::mediumint},
    {"int", ColumnType::integer},
    {"bigint", ColumnType::bigint},
    {"decimal", ColumnType::decimal},
    {"float", ColumnType::float32},
    {"double", ColumnType::float64},
    {"bit", ColumnType::bit},
    {"year", ColumnType::year},
    {"date", ColumnType::date},
    {"time", ColumnType::time},
    {"datetime", ColumnType::datetime},
    {"timestamp", ColumnType::timestamp},
    {"char", ColumnType::fixed_string},
    {"binary", ColumnType::fixed_string},
    {"varchar", ColumnType::varchar},
    {"varbinary", ColumnType::varchar},
    {"tinytext", ColumnType::blob, 1},
    {"tinyblob", ColumnType::blob, 1},
    {"text", ColumnType::blob, 2},
    {"blob", ColumnType::blob, 2},
    {"mediumtext", ColumnType::blob, 3},
    {"mediumblob", ColumnType::blob, 3},
    {"longtext", ColumnType::blob, 4},
    {"longblob", ColumnType::blob, 4},
    {"enum", ColumnType::enumeration},
    {"set", ColumnType::set},
    {"json", ColumnType::json, 4},
    {"vector", ColumnType::vector, 4},
    {"uuid", ColumnType::fixed_string, 16, Spelling::uuid},
    {"inet4", ColumnType::fixed_string, 4, Spelling::inet4},
    {"inet6", ColumnType::fixed_string, 16, Spelling::inet6},
    {"geometry", ColumnType::geometry, 4},
    {"point", ColumnType::geometry, 4},
    {"linestring", ColumnType::geometry, 4},
    {"polygon", ColumnType::geometry, 4},
    {"multipoint", ColumnType::geometry, 4},
    {"multilinestring", ColumnType::geometry, 4},
    {"multipolygon", ColumnType::geometry, 4},
    {"geometrycollection", ColumnType::geometry, 4},
    {"geomcollection", ColumnType::geometry, 4},
};

char unescape(char letter) {
  return letter == '0' ? '\0' : letter == 'n' ? '\n' : letter == 'r' ? '\r' : letter;
}

/// Reads `'a','it''s')`. Returns none if the list is in another form.
std::vector<std::string> parse_labels(std::string_view text) {
  std::vector<std::string> labels;
  size_t at = 0;
  while (at < text.size() && text[at] == '\'') {
    std::string& label = labels.emplace_back();
    for (++at; at + 1 < text.size() && (text[at] != '\'' || text[at + 1] == '\''); ++at) {
      const bool escaped = text[at] == '\\' || text[at] == '\'';
      label += escaped ? unescape(text[++at]) : text[at];
    }
    if (at + 1 < text.size() && text[at + 1] == ')') return labels;
    at += 2;
  }
  return {};
}

void describe_labels(std::string_view list, Column& column) {
  column.labels = parse_labels(list);
  // information_schema is in utf8mb3, which lacks the characters that take four bytes.
  column.lossy_labels = column.charset == nullptr || column.charset->max_bytes == 4 ||
                        column.charset->form == Charset::Form::binary;
  const auto set_bytes = static_cast<uint32_t>(bitmap_size(column.labels.size()));
  if (column.type == ColumnType::set) {
    column.length = set_bytes > 4 ? 8 : set_bytes;
  } else {
    column.length = column.labels.size() > 255 ? 2 : 1;
  }
}

/// Applies what follows a type's name, such as `10,2) unsigned zerofill`.
void describe_size(std::string_view rest, Column& column) {
  const auto has = [&](std::string_view word) { return rest.find(word) != std::string_view::npos; };
  const std::vector<std::string_view> numbers = split(rest.substr(0, rest.find(')')), ',');
  const uint32_t size = numbers.empty() ? 0 : parse_number<uint32_t>(numbers[0]).value_or(0);
  column.is_unsigned = has("unsigned");
  if (has("zerofill") || column.type == ColumnType::year) {
    column.zerofill_width = static_cast<uint8_t>(size);
  }
  switch (column.type) {
    case ColumnType::decimal:
      column.length = size;
      if (numbers.size() > 1) column.scale = parse_number<uint8_t>(numbers[1]).value_or(0);
      if (column.zerofill_width > 0 && column.scale > 0) ++column.zerofill_width;  // The point.
      break;
    case ColumnType::bit:
      column.length = size;
      break;
    case ColumnType::time:
    case ColumnType::datetime:
    case ColumnType::timestamp:
      column.scale = static_cast<uint8_t>(size);
      break;
    case ColumnType::varchar:
    case ColumnType::fixed_string:
      if (column.length == 0 && column.charset != nullptr) {
        column.length = size * column.charset->max_bytes;
      }
      break;
    default:
      break;
  }
}

bool has_charset(ColumnType type) {
  return type == ColumnType::varchar || type == ColumnType::fixed_string ||
         type == ColumnType::blob || type == ColumnType::enumeration || type == ColumnType::set ||
         type == ColumnType::vector;
}

}  // namespace

Column describe_column(std::string_view name, std::string_view column_type,
                       std::string_view charset) {
  Column column{.name = std::string(name), .type = ColumnType::unknown};
  const std::string type_name = ascii_lower(column_type.substr(0, column_type.find_first_of("( ")));
  const auto* named = std::ranges::find(named_types, type_name, &NamedType::name);
  if (named == std::end(named_types)) return column;

  column.type = named->type;
  column.length = named->length;
  column.spelling = named->spelling;
  if (has_charset(column.type)) column.charset = find_charset(charset.empty() ? "binary" : charset);
  const std::string_view rest =
      column_type.substr(std::min(type_name.size() + 1, column_type.size()));
  if (column.type == ColumnType::enumeration || column.type == ColumnType::set) {
    describe_labels(rest, column);
  } else {
    describe_size(ascii_lower(rest), column);
  }
  return column;
}

}  // namespace lockstep::row
