#include "row/bytes.h"

#include <charconv>

#include "base/errors.h"

namespace lockstep::row {

std::optional<std::string> from_hex(std::string_view digits) {
  if (digits.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (size_t i = 0; i < digits.size(); i += 2) {
    uint8_t byte = 0;
    const char* end = &digits[i] + 2;
    if (std::from_chars(&digits[i], end, byte, 16).ptr != end) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

void ByteReader::fail_short(uint64_t wanted, size_t left) {
  throw corrupt("a field needs {} bytes, but only {} are left", wanted, left);
}

// The low bits of the first byte count, in unary, the bytes that follow.
uint64_t ByteReader::varint() {
  const uint8_t first = byte();
  const int more = std::countr_one(first);
  if (more == 8) return number(8);
  return (number(more) << 8 | first) >> (more + 1);
}

uint64_t ByteReader::long_packed(uint8_t first) {
  if (first == 252) return number(2);
  if (first == 253) return number(3);
  if (first == 254) return number(8);
  throw corrupt("no length starts with the byte {}", first);
}

}  // namespace lockstep::row
