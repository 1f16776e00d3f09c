#include "row/number_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "row/bytes.h"

namespace lockstep::row {
namespace {

// A DECIMAL is stored as big-endian groups of nine digits, counted outwards from the point, with a
// shorter group at each end. The top bit is set if it is positive; otherwise all bits are inverted.
constexpr uint32_t group_digits = 9;
constexpr std::array<uint8_t, 10> group_bytes = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
constexpr uint32_t max_precision = 81;  // Of a computed value in JSON. A column's is 65.

size_t digits_size(uint32_t digits) {
  return (digits / group_digits * 4) + group_bytes[digits % group_digits];
}

class DecimalGroups {
 public:
  explicit DecimalGroups(std::string_view bytes)
      : in_(bytes), negative_((bytes.front() & 0x80) == 0) {}

  [[nodiscard]] bool negative() const { return negative_; }

  uint64_t next(uint32_t digits) {
    const size_t bits = size_t{8} * group_bytes[digits];
    uint64_t group = big_endian(in_.take(bits / 8));
    if (std::exchange(at_sign_, false)) group ^= uint64_t{1} << (bits - 1);
    if (negative_) group ^= (uint64_t{1} << bits) - 1;
    if (group >= powers_of_ten[digits]) throw corrupt("a DECIMAL has a digit above 9");
    return group;
  }

 private:
  ByteReader in_;
  bool negative_;
  bool at_sign_ = true;
};

}  // namespace

void append_unsigned(uint64_t value, std::string& out, size_t width) {
  std::array<char, 20> digits;
  const auto size =
      static_cast<size_t>(std::to_chars(digits.begin(), digits.end(), value).ptr - digits.data());
  if (size < width) out.append(width - size, '0');
  out.append(digits.data(), size);
}

void append_signed(int64_t value, std::string& out) {
  const auto bits = static_cast<uint64_t>(value);
  if (value < 0) out += '-';
  append_unsigned(value < 0 ? 0 - bits : bits, out);
}

void append_uuid(const std::array<uint8_t, 16>& bytes, std::string& out) {
  constexpr std::string_view digits = "0123456789abcdef";
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) out += '-';
    out += digits[bytes[i] >> 4];
    out += digits[bytes[i] & 0x0F];
  }
}

void append_json_double(double value, std::string& out) {
  if (!std::isfinite(value)) throw corrupt("a JSON number is not finite");
  std::array<char, 48> buffer;
  const auto shortest = [&](std::chars_format format) {
    return std::string_view(buffer.data(),
                            std::to_chars(buffer.begin(), buffer.end(), value, format).ptr);
  };
  const std::string_view scientific = shortest(std::chars_format::scientific);
  const std::string_view mantissa = scientific.substr(0, scientific.find('e'));
  const int magnitude = *parse_number<int>(scientific.substr(mantissa.size() + 2));
  const int exponent = scientific[mantissa.size() + 1] == '-' ? -magnitude : magnitude;
  if (exponent < -15 || (exponent >= 15 && value == std::trunc(value))) {
    out.append(mantissa).push_back('e');
    append_signed(exponent, out);
    return;
  }
  out += shortest(std::chars_format::fixed);
  if (value == std::trunc(value)) out += ".0";
}

size_t decimal_size(uint32_t precision, uint32_t scale) {
  if (precision == 0 || precision > max_precision || scale > precision) {
    throw corrupt("there is no type DECIMAL({},{})", precision, scale);
  }
  return digits_size(precision - scale) + digits_size(scale);
}

void append_decimal(std::string_view bytes, uint32_t precision, uint32_t scale, std::string& out) {
  DecimalGroups groups(ByteReader(bytes).take(decimal_size(precision, scale)));
  if (groups.negative()) out += '-';
  bool leading = true;
  for (uint32_t left = precision - scale; left > 0;) {
    const uint32_t digits = ((left - 1) % group_digits) + 1;
    const uint64_t group = groups.next(digits);
    if (group != 0 || !leading) append_unsigned(group, out, leading ? 0 : digits);
    leading = leading && group == 0;
    left -= digits;
  }
  if (leading) out += '0';
  if (scale > 0) out += '.';
  for (uint32_t left = scale; left > 0;) {
    const uint32_t digits = std::min(left, group_digits);
    append_unsigned(groups.next(digits), out, digits);
    left -= digits;
  }
}

}  // namespace lockstep::row
