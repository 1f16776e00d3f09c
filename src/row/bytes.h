#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep::row {

/// Of at most 8 bytes.
inline uint64_t little_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    value |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  }
  return value;
}

inline uint64_t big_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

/// Two's complement in 1 to 8 bytes.
inline int64_t signed_little_endian(std::string_view bytes) {
  const size_t unused = 64 - (8 * bytes.size());
  return static_cast<int64_t>(little_endian(bytes) << unused) >> unused;
}

inline bool bit_at(std::string_view bitmap, size_t index) {
  return (static_cast<uint8_t>(bitmap[index / 8]) >> (index % 8) & 1) != 0;
}

inline size_t bitmap_size(size_t bits) { return (bits + 7) / 8; }

/// The bytes that pairs of hexadecimal digits spell, if they do.
std::optional<std::string> from_hex(std::string_view digits);

/// Takes fields from the front of some bytes. Reading past their end throws Error (corrupt).
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail_short(count, rest_.size());
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }

  void skip(uint64_t count) { take(count); }
  uint8_t byte() { return static_cast<uint8_t>(take(1).front()); }
  /// A little-endian number of `size` bytes.
  uint64_t number(size_t size) { return little_endian(take(size)); }
  /// The same for the size of a type. On most machines it is a single load.
  template <typename Number>
  Number fixed() {
    const std::string_view bytes = take(sizeof(Number));
    if constexpr (std::endian::native != std::endian::little) {
      return static_cast<Number>(little_endian(bytes));
    }
    Number value;
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }
  /// The protocol's length-encoded number.
  uint64_t packed() {
    const uint8_t first = byte();
    return first < 251 ? first : long_packed(first);
  }
  /// The variable-length number of MySQL's newer formats, which tagged GTIDs use.
  uint64_t varint();
  std::string_view packed_string() { return take(packed()); }

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool empty() const { return rest_.empty(); }

 private:
  [[noreturn]] static void fail_short(uint64_t wanted, size_t left);
  uint64_t long_packed(uint8_t first);

  std::string_view rest_;
};

}  // namespace lockstep::row
