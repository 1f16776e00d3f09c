#include "rules/java_string.h"

#include <unicode/ustring.h>

#include "row/bytes.h"

namespace lockstep::rules {
namespace {

constexpr size_t text_start = java_header.size() + 2;

template <typename Text>
int32_t size_of(const Text& text) {
  return static_cast<int32_t>(text.size());
}

}  // namespace

bool append_java_string(std::string_view text, std::u16string& scratch, std::string& out) {
  UErrorCode status = U_ZERO_ERROR;
  int32_t units = 0;
  scratch.resize(text.size());
  u_strFromUTF8(scratch.data(), size_of(scratch), &units, text.data(), size_of(text), &status);
  if (U_FAILURE(status) != 0) return false;

  const size_t start = out.size() + text_start;
  int32_t length = 0;
  out += java_header;
  out.resize(start + (2 * text.size()));
  u_strToJavaModifiedUTF8(&out[start], 2 * size_of(text), &length, scratch.data(), units, &status);
  out.resize(start + length);
  out[start - 2] = static_cast<char>(length >> 8);
  out[start - 1] = static_cast<char>(length);
  return true;
}

std::optional<std::string> read_java_string(std::string_view bytes) {
  if (!bytes.starts_with(java_header) || bytes.size() < text_start ||
      row::big_endian(bytes.substr(java_header.size(), 2)) != bytes.size() - text_start) {
    return std::nullopt;
  }
  bytes.remove_prefix(text_start);
  UErrorCode status = U_ZERO_ERROR;
  int32_t length = 0;
  std::u16string units(bytes.size(), 0);
  u_strFromJavaModifiedUTF8WithSub(units.data(), size_of(units), &length, bytes.data(),
                                   size_of(bytes), U_SENTINEL, nullptr, &status);
  std::string text(bytes.size(), 0);
  u_strToUTF8(text.data(), size_of(text), &length, units.data(), length, &status);
  if (U_FAILURE(status) != 0) return std::nullopt;
  text.resize(length);
  return text;
}

}  // namespace lockstep::rules
