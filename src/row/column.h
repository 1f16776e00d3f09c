#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::row {

enum class Flavor { mysql, mariadb };

/// How a value is stored. The numbers are those of the protocol.
enum class ColumnType : uint8_t {
  unknown = 0,
  tinyint = 1,
  smallint = 2,
  integer = 3,
  float32 = 4,
  float64 = 5,
  old_timestamp = 7,
  bigint = 8,
  mediumint = 9,
  date = 10,
  old_time = 11,
  old_datetime = 12,
  year = 13,
  varchar = 15,  ///< VARBINARY too.
  bit = 16,
  timestamp = 17,
  datetime = 18,
  time = 19,
  compressed_blob = 140,
  compressed_varchar = 141,
  vector = 242,
  json = 245,  ///< MySQL's only. MariaDB's JSON is a blob of text.
  decimal = 246,
  enumeration = 247,
  set = 248,
  blob = 252,          ///< TEXT too.
  fixed_string = 254,  ///< CHAR and BINARY.
  geometry = 255,
};

/// MariaDB's types that are logged as BINARY.
enum class Spelling : uint8_t { plain, uuid, inet4, inet6 };

struct Charset;

struct Column {
  std::string name;  ///< Empty if the event does not say.
  ColumnType type = ColumnType::integer;
  /// Strings: the most bytes. Blobs: the bytes of the length. ENUM and SET: the bytes of a value.
  /// DECIMAL: the digits. BIT: the bits.
  uint32_t length = 0;
  uint8_t scale = 0;  ///< Digits after the point, of a DECIMAL or a time.
  bool is_unsigned = false;
  uint8_t zerofill_width = 0;
  Spelling spelling = Spelling::plain;
  const Charset* charset = nullptr;  ///< Null if unknown, or not a string.
  std::vector<std::string> labels;   ///< Of an ENUM or SET, in UTF-8.
  /// The labels are from information_schema, where "?" also stands for a character such as an
  /// emoji.
  bool lossy_labels = false;
};

struct Table {
  std::string schema;
  std::string name;
  std::vector<Column> columns;
};

/// A column from a row of information_schema.COLUMNS, read in utf8mb4: its COLUMN_NAME, COLUMN_TYPE
/// and CHARACTER_SET_NAME (empty for NULL). A type or character set that is not known gives a
/// column that why_no_text() refuses, so that it troubles only the rules that use it.
Column describe_column(std::string_view name, std::string_view column_type,
                       std::string_view charset);

/// One column of one row image. It points into the event.
struct Cell {
  enum class State : uint8_t {
    absent,  ///< Not logged, so its value is unknown.
    null,
    value,
    partial,  ///< The edits of a JSON value. Only append_json() reads it.
  };

  State state = State::absent;
  std::string_view bytes;        ///< As logged, without a length prefix.
  const Cell* before = nullptr;  ///< If partial: the value that was edited.
};

}  // namespace lockstep::row
