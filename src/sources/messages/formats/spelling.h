#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "row/column.h"

// From the ways in which tools write a value to the way in which SELECT does. Each function returns
// nothing for input that is not of its form.
namespace lockstep::messages {

std::optional<std::string> from_base64(std::string_view text);

/// The bytes of a text that has one character for each.
std::optional<std::string> from_latin1(std::string_view utf8);

/// With the second character of `escape` in place of each such pair.
std::string without_escapes(std::string_view text, std::string_view escape);

/// A number with no exponent, and with `scale` digits after the point or else those that it has:
/// "2.50E-7" gives "0.000000250".
std::optional<std::string> plain_number(std::string_view number, std::optional<size_t> scale);

/// Java's BigInteger bytes, big-endian two's complement, divided by ten to the `scale`.
std::optional<std::string> unscaled_decimal(std::string_view bytes, size_t scale);

/// A number as an integer or DECIMAL column shows it, ZEROFILL and YEAR included.
std::optional<std::string> number_text(std::string_view number, const row::Column& column);

/// With the trailing zeros of a BINARY(n), which the binlog drops.
std::string padded_bytes(std::string bytes, const row::Column& column);

/// Of "2026-03-01 02:00:00.5", or the same with a T: microseconds since 1970, as if in UTC.
std::optional<int64_t> parse_datetime(std::string_view text);

/// These take microseconds, and show `scale` digits of a second.
std::optional<std::string> datetime_text(int64_t micros, size_t scale);
std::optional<std::string> time_text(int64_t micros, size_t scale);

/// How many digits follow the point of a time.
size_t fraction_digits(std::string_view time);

}  // namespace lockstep::messages
