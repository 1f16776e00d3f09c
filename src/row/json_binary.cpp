#include "row/json_binary.h"

#include <bit>
#include <optional>

#include "base/errors.h"
#include "row/bytes.h"
#include "row/number_text.h"
#include "row/time_text.h"

namespace lockstep::row {
namespace {

enum class Type : uint8_t {
  small_object,
  large_object,
  small_array,
  large_array,
  literal,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float64,
  string,
  opaque = 15,
};

struct Value {
  Type type;
  std::string_view bytes;  // From the value's start to the end of what holds it.

  [[nodiscard]] bool is_object() const { return type <= Type::large_object; }
  [[nodiscard]] bool is_container() const { return type <= Type::large_array; }
};

/// A count, a size, an entry for each key if it is an object, an entry for each value, and then
/// what the entries point to. Counts and offsets take 2 bytes in a small one and 4 in a large one.
class Container {
 public:
  explicit Container(const Value& value)
      : width_(value.type == Type::large_object || value.type == Type::large_array ? 4 : 2),
        key_entry_size_(value.is_object() ? width_ + 2 : 0) {
    ByteReader in(value.bytes);
    count_ = in.number(width_);
    bytes_ = ByteReader(value.bytes).take(in.number(width_));
  }

  [[nodiscard]] std::optional<Value> member(std::string_view name) const {
    ByteReader keys = from(2 * width_);
    for (uint64_t i = 0; i < count_; ++i) {
      ByteReader key = from(keys.number(width_));
      if (key.take(keys.number(2)) == name) return element(i);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Value> element(uint64_t index) const {
    if (index >= count_) return std::nullopt;
    ByteReader entry = from((2 * width_) + (count_ * key_entry_size_) + (index * (1 + width_)));
    const auto type = static_cast<Type>(entry.byte());
    const std::string_view slot = entry.take(width_);
    const bool fits_in_slot =
        type >= Type::literal && type <= (width_ == 4 ? Type::uint32 : Type::uint16);
    return Value{type, fits_in_slot ? slot : from(little_endian(slot)).rest()};
  }

 private:
  [[nodiscard]] ByteReader from(uint64_t offset) const {
    ByteReader in(bytes_);
    in.skip(offset);
    return in;
  }

  size_t width_;
  size_t key_entry_size_;
  uint64_t count_;
  std::string_view bytes_;
};

std::optional<Value> step_into(const Value& value, const JsonPath::Step& step) {
  if (!step.index) return value.is_object() ? Container(value).member(step.member) : std::nullopt;
  if (value.is_container() && !value.is_object()) return Container(value).element(*step.index);
  // Any other value counts as an array of itself.
  return *step.index == 0 ? std::optional(value) : std::nullopt;
}

/// Bytes after their count, which has seven bits to a byte.
std::string_view take_counted(ByteReader& in) {
  uint64_t size = 0;
  for (int shift = 0; shift < 35; shift += 7) {
    const uint8_t byte = in.byte();
    size |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return in.take(size);
  }
  throw corrupt("a JSON string's length has no end");
}

/// A value of an SQL type that JSON lacks.
JsonResult append_opaque(ByteReader in, std::string& out) {
  const auto type = static_cast<ColumnType>(in.byte());
  ByteReader data(take_counted(in));
  switch (type) {
    case ColumnType::decimal: {
      const uint8_t precision = data.byte();
      const uint8_t scale = data.byte();
      append_decimal(data.rest(), precision, scale, out);
      return JsonResult::found;
    }
    case ColumnType::date:
    case ColumnType::old_time:
    case ColumnType::old_datetime:
    case ColumnType::old_timestamp:
      append_json_temporal(type, data.fixed<int64_t>(), out);
      return JsonResult::found;
    default:
      return JsonResult::unknown;
  }
}

JsonResult append_scalar(const Value& value, std::string& out) {
  ByteReader in(value.bytes);
  switch (value.type) {
    case Type::literal: {
      const uint8_t which = in.byte();
      if (which > 2) throw corrupt("JSON has no literal number {}", which);
      out += which == 0 ? "null" : which == 1 ? "true" : "false";
      break;
    }
    case Type::int16:
      append_signed(in.fixed<int16_t>(), out);
      break;
    case Type::int32:
      append_signed(in.fixed<int32_t>(), out);
      break;
    case Type::int64:
      append_signed(in.fixed<int64_t>(), out);
      break;
    case Type::uint16:
      append_unsigned(in.fixed<uint16_t>(), out);
      break;
    case Type::uint32:
      append_unsigned(in.fixed<uint32_t>(), out);
      break;
    case Type::uint64:
      append_unsigned(in.fixed<uint64_t>(), out);
      break;
    case Type::float64:
      append_json_double(std::bit_cast<double>(in.fixed<uint64_t>()), out);
      break;
    case Type::string:
      out += take_counted(in);
      break;
    case Type::opaque:
      return append_opaque(in, out);
    default:
      throw corrupt("JSON type {} is not known", static_cast<int>(value.type));
  }
  return JsonResult::found;
}

}  // namespace

JsonResult append_binary_json(std::string_view document, std::span<const JsonPath::Step> steps,
                              std::string& out) {
  // A NOT NULL column that was given no value is empty, and reads as JSON's null.
  if (document.empty()) document = {"\x04\x00", 2};
  std::optional value = Value{static_cast<Type>(document.front()), document.substr(1)};
  for (const JsonPath::Step& step : steps) {
    value = step_into(*value, step);
    if (!value) return JsonResult::missing;
  }
  return value->is_container() ? JsonResult::unknown : append_scalar(*value, out);
}

}  // namespace lockstep::row
