#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep::row {

inline constexpr std::array<uint32_t, 10> powers_of_ten = {
    1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000, 1'000'000'000};

/// Padded with zeros to at least `width` digits.
void append_unsigned(uint64_t value, std::string& out, size_t width = 0);
void append_signed(int64_t value, std::string& out);

void append_uuid(const std::array<uint8_t, 16>& bytes, std::string& out);

/// As MySQL prints a double inside JSON.
void append_json_double(double value, std::string& out);

/// The bytes that a DECIMAL(precision, scale) takes. Throws if there is no such type.
size_t decimal_size(uint32_t precision, uint32_t scale);
void append_decimal(std::string_view bytes, uint32_t precision, uint32_t scale, std::string& out);

}  // namespace lockstep::row
