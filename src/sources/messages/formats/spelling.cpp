#include "sources/messages/formats/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "base/text.h"

namespace lockstep::messages {
namespace {

namespace chrono = std::chrono;

constexpr int64_t micros_per_second = 1'000'000;
// A DECIMAL has at most 65 digits.
constexpr int max_digits = 100;
constexpr size_t max_decimal_bytes = 32;

bool all_digits(std::string_view text) {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string clock_text(int64_t micros, size_t scale) {
  const int64_t seconds = micros / micros_per_second;
  std::string text = fmt::format("{:02}:{:02}:{:02}.{:06}", seconds / 3600, seconds / 60 % 60,
                                 seconds % 60, micros % micros_per_second);
  text.resize(text.size() - (scale == 0 ? 7 : 6 - std::min<size_t>(scale, 6)));
  return text;
}

}  // namespace

std::optional<std::string> from_base64(std::string_view text) {
  constexpr std::string_view alphabet =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (text.size() % 4 != 0) return std::nullopt;
  for (int i = 0; i < 2 && text.ends_with('='); ++i) text.remove_suffix(1);
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char letter : text) {
    const size_t value = alphabet.find(letter);
    if (value == std::string_view::npos) return std::nullopt;
    bits = bits << 6 | value;
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

std::optional<std::string> from_latin1(std::string_view utf8) {
  std::string bytes;
  for (size_t i = 0; i < utf8.size(); ++i) {
    const auto lead = static_cast<uint8_t>(utf8[i]);
    if (lead >= 128 && (lead > 0xC3 || ++i == utf8.size())) return std::nullopt;
    bytes += static_cast<char>(lead < 128 ? lead : lead << 6 | (utf8[i] & 0x3F));
  }
  return bytes;
}

std::string without_escapes(std::string_view text, std::string_view escape) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i)
    plain += text[text.substr(i).starts_with(escape) ? ++i : i];
  return plain;
}

std::optional<std::string> plain_number(std::string_view number, std::optional<size_t> scale) {
  const bool negative = number.starts_with('-');
  if (negative) number.remove_prefix(1);
  std::optional<int> exponent = 0;
  if (const size_t mark = number.find_first_of("eE"); mark != std::string_view::npos) {
    exponent = parse_number<int>(number.substr(mark + (number.find('+') == mark + 1 ? 2 : 1)));
    number = number.substr(0, mark);
  }
  std::string digits(number);
  const size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  if (digits.empty() || digits.size() > max_digits || !all_digits(digits) || !exponent ||
      *exponent < -max_digits || *exponent > max_digits) {
    return std::nullopt;
  }

  const int given = static_cast<int>(digits.size() - point) - *exponent;
  const int wanted = scale ? static_cast<int>(*scale) : std::max(given, 0);
  digits.append(std::max(wanted - given, 0), '0');
  for (int extra = given - wanted; extra > 0 && !digits.empty(); --extra) {
    if (digits.back() != '0') return std::nullopt;
    digits.pop_back();
  }
  digits.erase(0, digits.find_first_not_of('0'));
  const bool is_zero = digits.empty();
  digits.insert(0, std::max(wanted + 1 - static_cast<int>(digits.size()), 0), '0');
  if (wanted > 0) digits.insert(digits.size() - wanted, 1, '.');
  return negative && !is_zero ? '-' + digits : digits;
}

std::optional<std::string> unscaled_decimal(std::string_view bytes, size_t scale) {
  if (bytes.empty() || bytes.size() > max_decimal_bytes) return std::nullopt;
  const bool negative = (bytes.front() & 0x80) != 0;
  std::string digits;  // The lowest first.
  const auto multiply_and_add = [&](unsigned factor, unsigned carry) {
    for (size_t i = 0; i < digits.size() || carry != 0; ++i, carry /= 10) {
      if (i == digits.size()) digits += '0';
      carry += (digits[i] - '0') * factor;
      digits[i] = static_cast<char>('0' + (carry % 10));
    }
  };
  for (const char byte : bytes) multiply_and_add(256, (negative ? ~byte : byte) & 0xFF);
  if (negative) multiply_and_add(1, 1);
  std::ranges::reverse(digits);
  return plain_number(fmt::format("{}0{}e-{}", negative ? "-" : "", digits, scale), scale);
}

std::optional<std::string> number_text(std::string_view number, const row::Column& column) {
  std::optional<std::string> text = plain_number(number, column.scale);
  if (!text || (column.is_unsigned && text->starts_with('-'))) return std::nullopt;
  // No YEAR is 1900: that is what a tool makes of 0000 by adding the type's base.
  if (column.type == row::ColumnType::year && (text == "0" || text == "1900")) return "0000";
  if (text->size() < column.zerofill_width) {
    text->insert(0, column.zerofill_width - text->size(), '0');
  }
  return text;
}

std::string padded_bytes(std::string bytes, const row::Column& column) {
  if (column.type == row::ColumnType::fixed_string && column.length < 256) {
    bytes.resize(std::max<size_t>(bytes.size(), column.length), '\0');
  }
  return bytes;
}

std::optional<int64_t> parse_datetime(std::string_view text) {
  constexpr std::string_view form = "0000-00-00 00:00:00.000000";
  if (text.size() < 19 || text.size() > form.size()) return std::nullopt;
  const std::string whole = std::string(text).append(form.substr(text.size()));
  const auto fits = [](char letter, char wanted) {
    if (wanted == '0') return letter >= '0' && letter <= '9';
    return letter == wanted || (wanted == ' ' && letter == 'T');
  };
  if (!std::ranges::equal(whole, form, fits)) return std::nullopt;
  const auto field = [&](size_t start, size_t size = 2) {
    return *parse_number<int>(std::string_view(whole).substr(start, size));
  };
  const chrono::year_month_day date = chrono::year(field(0, 4)) / field(5) / field(8);
  if (!date.ok()) return std::nullopt;
  const chrono::microseconds since_epoch =
      chrono::sys_days(date).time_since_epoch() + chrono::hours(field(11)) +
      chrono::minutes(field(14)) + chrono::seconds(field(17)) + chrono::microseconds(field(20, 6));
  return since_epoch.count();
}

std::optional<std::string> datetime_text(int64_t micros, size_t scale) {
  const chrono::sys_time<chrono::microseconds> time{chrono::microseconds(micros)};
  if (time < chrono::sys_days(chrono::year(0) / 1 / 1) ||
      time >= chrono::sys_days(chrono::year(10'000) / 1 / 1)) {
    return std::nullopt;
  }
  const chrono::sys_days day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  return fmt::format("{:04}-{:02}-{:02} {}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock_text((time - day).count(), scale));
}

std::optional<std::string> time_text(int64_t micros, size_t scale) {
  constexpr int64_t limit = micros_per_second * 3600 * 839;
  if (micros <= -limit || micros >= limit) return std::nullopt;
  return (micros < 0 ? "-" : "") + clock_text(std::abs(micros), scale);
}

size_t fraction_digits(std::string_view time) {
  const size_t point = time.find('.');
  return point == std::string_view::npos ? 0 : time.size() - point - 1;
}

}  // namespace lockstep::messages
