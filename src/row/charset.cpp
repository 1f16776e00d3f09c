#include "row/charset.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/errors.h"
#include "row/bytes.h"

namespace lockstep::row {
namespace {

using Form = Charset::Form;

constexpr char32_t replacement_character = 0xFFFD;

class Converter {
 public:
  explicit Converter(const Charset& from) : handle_(iconv_open("UTF-8", from.iconv_name)) {
    if (reinterpret_cast<intptr_t>(handle_) == -1) {
      throw invalid(
          "iconv cannot read {}, which the character set {} needs: install glibc's gconv "
          "modules",
          from.iconv_name, from.name);
    }
  }
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  ~Converter() { iconv_close(handle_); }

  void append(std::string_view character, std::string& out) {
    std::array<char, 8> buffer{};
    char* from = const_cast<char*>(character.data());  // NOLINT(*-stringview-data-usage)
    size_t from_left = character.size();
    char* to = buffer.data();
    size_t to_left = buffer.size();
    if (iconv(handle_, &from, &from_left, &to, &to_left) == static_cast<size_t>(-1)) {
      out += '?';
    } else {
      out.append(buffer.data(), to);
    }
  }

 private:
  iconv_t handle_;
};

Converter& converter_for(const Charset& charset) {
  thread_local std::map<const Charset*, Converter> converters;
  return converters.try_emplace(&charset, charset).first->second;
}

size_t character_size(Form form, std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes.front());
  switch (form) {
    case Form::two_byte:
      return 2;
    case Form::shift_jis:
      return lead >= 0xA1 && lead <= 0xDF ? 1 : 2;
    case Form::euc_jp:
      return lead == 0x8F ? 3 : 2;
    case Form::gb18030:
      return bytes.size() > 1 && bytes[1] >= '0' && bytes[1] <= '9' ? 4 : 2;
    default:
      return 1;
  }
}

bool append_override(const Charset& charset, uint32_t code, std::string& out) {
  const auto found =
      std::ranges::lower_bound(charset.overrides, code, {}, &Charset::Override::last);
  if (found == charset.overrides.end() || code < found->first) return false;
  char32_t code_point = found->code_point;
  if (code_point != '?' && code_point != replacement_character) {
    // Only EUC has runs that span rows, and its rows have 94 cells.
    const uint32_t rows = (code >> 8) - (found->first >> 8);
    code_point += (rows * 94) + (code & 0xFF) - (found->first & 0xFF);
  }
  append_code_point(code_point, out);
  return true;
}

void append_legacy(const Charset& charset, std::string_view bytes, std::string& out) {
  while (!bytes.empty()) {
    if (charset.form != Form::seven_bit) {
      const auto* const other = std::ranges::find_if(bytes, [](char c) { return (c & 0x80) != 0; });
      const auto ascii = static_cast<size_t>(other - bytes.begin());
      out.append(bytes.substr(0, ascii));
      bytes.remove_prefix(ascii);
      if (bytes.empty()) return;
    }
    const std::string_view character = bytes.substr(0, character_size(charset.form, bytes));
    if (!append_override(charset, static_cast<uint32_t>(big_endian(character)), out)) {
      converter_for(charset).append(character, out);
    }
    bytes.remove_prefix(character.size());
  }
}

// Unlike iconv, the servers let lone surrogates through from ucs2 and utf32.
void append_wide(Form form, std::string_view bytes, std::string& out) {
  ByteReader in(bytes);
  const auto unit = [&] {
    const std::string_view taken = in.take(form == Form::utf32 ? 4 : 2);
    return static_cast<char32_t>(form == Form::utf16le ? little_endian(taken) : big_endian(taken));
  };
  const bool has_pairs = form == Form::utf16 || form == Form::utf16le;
  while (!in.empty()) {
    const char32_t first = unit();
    append_code_point(
        has_pairs && is_high_surrogate(first) ? join_surrogates(first, unit()) : first, out);
  }
}

}  // namespace

void append_as_utf8(const Charset& charset, std::string_view bytes, std::string& out) {
  if (charset.form == Form::utf8 || charset.form == Form::binary) {
    out += bytes;
  } else if (charset.iconv_name != nullptr) {
    append_legacy(charset, bytes, out);
  } else {
    append_wide(charset.form, bytes, out);
  }
}

void append_code_point(char32_t code_point, std::string& out) {
  if (code_point > 0x10FFFF) code_point = '?';
  if (code_point < 0x80) {
    out += static_cast<char>(code_point);
    return;
  }
  const int trailing = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80U >> trailing) | (code_point >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) {
    out += static_cast<char>(0x80 | ((code_point >> (6 * i)) & 0x3F));
  }
}

}  // namespace lockstep::row
