#include "row/column_text.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/errors.h"
#include "row/bytes.h"
#include "row/charset.h"
#include "row/inflate.h"
#include "row/number_text.h"
#include "row/time_text.h"

namespace lockstep::row {
namespace {

using Bytes16 = std::array<uint8_t, 16>;

/// Puts back the trailing zeros that the log drops.
Bytes16 padded(std::string_view bytes) {
  Bytes16 result{};
  std::ranges::copy(bytes.substr(0, result.size()), result.begin());
  return result;
}

void append_inet4(const Bytes16& bytes, size_t from, std::string& out) {
  for (size_t i = from; i < from + 4; ++i) {
    if (i > from) out += '.';
    append_unsigned(bytes[i], out);
  }
}

// Not inet_ntop: MariaDB shortens even a single zero group to "::".
void append_inet6(const Bytes16& bytes, std::string& out) {
  const auto group = [&](size_t i) { return bytes[2 * i] << 8 | bytes[(2 * i) + 1]; };
  size_t gap = 8;
  size_t gap_size = 0;
  for (size_t i = 0, zeros = 0; i < 8; ++i) {
    zeros = group(i) == 0 ? zeros + 1 : 0;
    if (zeros > gap_size) {
      gap_size = zeros;
      gap = i + 1 - zeros;
    }
  }
  if (gap == 0 && (gap_size == 6 || (gap_size == 5 && group(5) == 0xFFFF))) {
    out += gap_size == 6 ? "::" : "::ffff:";
    append_inet4(bytes, 12, out);
    return;
  }
  for (size_t i = 0; i < 8; ++i) {
    if (i == gap) out += "::";
    if (i >= gap && i < gap + gap_size) continue;
    if (i > 0 && i != gap + gap_size) out += ':';
    std::array<char, 4> digits;
    out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), group(i), 16).ptr);
  }
}

void append_fixed_string(const Column& column, std::string_view bytes, std::string& out) {
  switch (column.spelling) {
    case Spelling::uuid:
      return append_uuid(padded(bytes), out);
    case Spelling::inet4:
      return append_inet4(padded(bytes), 0, out);
    case Spelling::inet6:
      return append_inet6(padded(bytes), out);
    case Spelling::plain:
      append_as_utf8(*column.charset, bytes, out);
      if (column.charset->form == Charset::Form::binary && bytes.size() < column.length) {
        out.append(column.length - bytes.size(), '\0');
      }
  }
}

void append_compressed(const Column& column, std::string_view bytes, std::string& out) {
  if (bytes.empty()) return;
  thread_local std::string buffer;
  const bool stored_plain = bytes.front() == 0;
  append_as_utf8(*column.charset,
                 stored_plain ? bytes.substr(1) : inflate(bytes, max_inflated_value, buffer), out);
  release_if_large(buffer);
}

bool append_label(const Column& column, uint64_t index, std::string& out) {
  if (index >= column.labels.size()) return false;
  const std::string& label = column.labels[index];
  out += label;
  return !column.lossy_labels || label.find('?') == std::string::npos;
}

bool append_labels(const Column& column, uint64_t number, std::string& out) {
  // An ENUM's number 0 is the empty string that stands for an invalid value.
  if (column.type != ColumnType::set) return number == 0 || append_label(column, number - 1, out);
  const size_t start = out.size();
  for (uint64_t index = 0; number != 0; ++index, number >>= 1) {
    if ((number & 1) == 0) continue;
    if (out.size() > start) out += ',';
    if (!append_label(column, index, out)) return false;
  }
  return true;
}

void append_integer(const Column& column, std::string_view bytes, std::string& out) {
  if (column.type == ColumnType::year) {
    const uint64_t value = little_endian(bytes);
    if (column.zerofill_width == 2) return append_unsigned(value % 100, out, 2);
    append_unsigned(value == 0 ? 0 : 1900 + value, out, 4);
  } else if (column.type == ColumnType::bit) {
    append_unsigned(big_endian(bytes), out);
  } else if (column.is_unsigned) {
    append_unsigned(little_endian(bytes), out, column.zerofill_width);
  } else {
    append_signed(signed_little_endian(bytes), out);
  }
}

void append_padded_decimal(const Column& column, std::string_view bytes, std::string& out) {
  const size_t start = out.size();
  append_decimal(bytes, column.length, column.scale, out);
  const size_t size = out.size() - start;
  if (size < column.zerofill_width) out.insert(start, column.zerofill_width - size, '0');
}

std::string_view number_bytes(std::string_view bytes) {
  if (bytes.empty() || bytes.size() > 8) throw corrupt("no number takes {} bytes", bytes.size());
  return bytes;
}

void append_string(const Column& column, std::string_view bytes, std::string& out) {
  switch (column.type) {
    case ColumnType::fixed_string:
      return append_fixed_string(column, bytes, out);
    case ColumnType::compressed_blob:
    case ColumnType::compressed_varchar:
      return append_compressed(column, bytes, out);
    case ColumnType::geometry:
    case ColumnType::vector:
      out += bytes;
      return;
    default:
      return append_as_utf8(*column.charset, bytes, out);
  }
}

}  // namespace

bool append_text(const Column& column, const Cell& cell, std::string& out) {
  switch (text_kind(column)) {
    case TextKind::integer:
      append_integer(column, number_bytes(cell.bytes), out);
      return true;
    case TextKind::decimal:
      append_padded_decimal(column, cell.bytes, out);
      return true;
    case TextKind::date:
    case TextKind::time:
    case TextKind::datetime:
    case TextKind::timestamp:
      append_temporal(column.type, column.scale, cell.bytes, out);
      return true;
    default:
      if (!why_no_text(column).empty()) return false;
      if (column.type == ColumnType::enumeration || column.type == ColumnType::set) {
        return append_labels(column, little_endian(number_bytes(cell.bytes)), out);
      }
      append_string(column, cell.bytes, out);
      return true;
  }
}

std::string_view why_no_text(const Column& column) {
  switch (column.type) {
    case ColumnType::float32:
    case ColumnType::float64:
      return "FLOAT and DOUBLE are approximate";
    case ColumnType::json:
      return "a whole JSON document has many spellings";
    case ColumnType::enumeration:
    case ColumnType::set:
      return column.labels.empty() ? "its labels are not known" : "";
    case ColumnType::varchar:
    case ColumnType::blob:
    case ColumnType::fixed_string:
    case ColumnType::compressed_blob:
    case ColumnType::compressed_varchar:
      return column.charset == nullptr ? "its character set is not known" : "";
    case ColumnType::geometry:
    case ColumnType::vector:
      return "";
    default:
      return text_kind(column) == TextKind::bytes ? "its type is not known" : "";
  }
}

TextKind text_kind(const Column& column) {
  switch (column.type) {
    case ColumnType::tinyint:
    case ColumnType::smallint:
    case ColumnType::mediumint:
    case ColumnType::integer:
    case ColumnType::bigint:
    case ColumnType::year:
    case ColumnType::bit:
      return TextKind::integer;
    case ColumnType::decimal:
      return TextKind::decimal;
    case ColumnType::float32:
    case ColumnType::float64:
      return TextKind::approximate;
    case ColumnType::date:
      return TextKind::date;
    case ColumnType::time:
    case ColumnType::old_time:
      return TextKind::time;
    case ColumnType::datetime:
    case ColumnType::old_datetime:
      return TextKind::datetime;
    case ColumnType::timestamp:
    case ColumnType::old_timestamp:
      return TextKind::timestamp;
    case ColumnType::json:
      return TextKind::json;
    case ColumnType::enumeration:
    case ColumnType::set:
      return TextKind::text;
    default:
      if (column.spelling == Spelling::uuid) return TextKind::uuid;
      if (column.spelling != Spelling::plain) return TextKind::text;
      return column.charset == nullptr || column.charset->form == Charset::Form::binary
                 ? TextKind::bytes
                 : TextKind::text;
  }
}

}  // namespace lockstep::row
