#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace lockstep::row {

struct Charset {
  /// How the bytes divide into characters.
  enum class Form {
    binary,
    utf8,
    ucs2,
    utf16,
    utf16le,
    utf32,
    seven_bit,  ///< One byte, and not a superset of ASCII.
    one_byte,
    two_byte,
    shift_jis,
    euc_jp,
    gb18030,
  };

  /// Codes that the servers map otherwise than iconv does: to consecutive code points, or all to
  /// the same replacement character.
  struct Override {
    uint32_t first;
    uint32_t last;
    char32_t code_point;
  };

  std::string_view name;
  Form form;
  uint8_t max_bytes;  ///< Of one character.
  const char* iconv_name = nullptr;
  std::span<const Override> overrides;  ///< Sorted.
};

/// These return null for what is not known.
const Charset* find_charset(std::string_view name);
const Charset* charset_of_collation(uint64_t id);

/// Converts as the servers do, so a character without a mapping becomes "?". Binary strings are
/// appended as they are.
void append_as_utf8(const Charset& charset, std::string_view bytes, std::string& out);

void append_code_point(char32_t code_point, std::string& out);

inline bool is_high_surrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }

inline char32_t join_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF);
}

}  // namespace lockstep::row
