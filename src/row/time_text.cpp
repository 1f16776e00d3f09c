#include "row/time_text.h"

#include <array>
#include <chrono>

#include "base/errors.h"
#include "row/bytes.h"
#include "row/number_text.h"

// The "old" types are those of MySQL 5.5, or with a fraction those of MariaDB 5.3. Both live on in
// tables that MariaDB has never rebuilt.
namespace lockstep::row {
namespace {

constexpr uint8_t max_scale = 6;

struct Moment {
  bool negative = false;
  uint64_t year = 0;
  uint64_t month = 0;
  uint64_t day = 0;
  uint64_t hour = 0;
  uint64_t minute = 0;
  uint64_t second = 0;
  uint64_t fraction = 0;  // With as many digits as the column's scale.
};

/// Takes the lowest digit, in the given base, off `value`.
uint64_t pop(uint64_t& value, uint64_t base) {
  const uint64_t digit = value % base;
  value /= base;
  return digit;
}

size_t fraction_size(uint8_t scale) { return (scale + 1U) / 2; }

uint64_t magnitude(int64_t value, Moment& moment) {
  moment.negative = value < 0;
  return value < 0 ? 0 - static_cast<uint64_t>(value) : static_cast<uint64_t>(value);
}

/// The fraction's bytes hold an even number of digits.
uint64_t pop_fraction(uint64_t& value, uint8_t scale) {
  return pop(value, uint64_t{1} << (8 * fraction_size(scale))) / (scale % 2 == 0 ? 1 : 10);
}

/// The bases in which a format packs its fields into one number.
struct Radices {
  uint64_t sixty;
  uint64_t hours;
  uint64_t days;
  uint64_t months;
};
constexpr Radices bit_fields{64, 32, 32, 13};
constexpr Radices calendar{60, 24, 32, 13};
constexpr Radices decimal_digits{100, 100, 100, 100};

void unpack_time(uint64_t value, const Radices& radices, Moment& moment) {
  moment.second = pop(value, radices.sixty);
  moment.minute = pop(value, radices.sixty);
  moment.hour = value;
}

void unpack_datetime(uint64_t value, const Radices& radices, Moment& moment) {
  unpack_time(pop(value, radices.sixty * radices.sixty * radices.hours), radices, moment);
  moment.day = pop(value, radices.days);
  moment.month = pop(value, radices.months);
  moment.year = value;
}

void unpack_timestamp(uint64_t seconds, Moment& moment) {
  if (seconds == 0 && moment.fraction == 0) return;  // The zero date.
  unpack_time(pop(seconds, 86'400), calendar, moment);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(seconds))};
  moment.year = static_cast<uint64_t>(static_cast<int>(date.year()));
  moment.month = static_cast<unsigned>(date.month());
  moment.day = static_cast<unsigned>(date.day());
}

Moment read_old(ColumnType type, uint8_t scale, std::string_view bytes) {
  Moment moment;
  if (type == ColumnType::old_timestamp) {
    moment.fraction = big_endian(bytes.substr(4));
    unpack_timestamp(scale == 0 ? little_endian(bytes) : big_endian(bytes.substr(0, 4)), moment);
  } else if (type == ColumnType::old_datetime) {
    uint64_t value = scale == 0 ? little_endian(bytes) : big_endian(bytes);
    moment.fraction = pop(value, powers_of_ten[scale]);
    unpack_datetime(value, scale == 0 ? decimal_digits : calendar, moment);
  } else if (scale == 0) {
    unpack_time(magnitude(signed_little_endian(bytes), moment), decimal_digits, moment);
  } else {
    const int64_t zero = int64_t{839} * 3600 * powers_of_ten[scale];
    uint64_t value = magnitude(static_cast<int64_t>(big_endian(bytes)) - zero, moment);
    moment.fraction = pop(value, powers_of_ten[scale]);
    unpack_time(value, calendar, moment);
  }
  return moment;
}

Moment read(ColumnType type, uint8_t scale, std::string_view bytes) {
  Moment moment;
  uint64_t value = big_endian(bytes);
  const uint64_t sign_bit = uint64_t{1} << ((8 * bytes.size()) - 1);
  switch (type) {
    case ColumnType::date:
      value = little_endian(bytes);
      moment.day = pop(value, 32);
      moment.month = pop(value, 16);
      moment.year = value;
      return moment;
    case ColumnType::timestamp:
      moment.fraction = pop_fraction(value, scale);
      unpack_timestamp(value, moment);
      return moment;
    case ColumnType::datetime:
      value &= ~sign_bit;
      moment.fraction = pop_fraction(value, scale);
      unpack_datetime(value, bit_fields, moment);
      return moment;
    case ColumnType::time:
      value = magnitude(static_cast<int64_t>(value - sign_bit), moment);
      moment.fraction = pop_fraction(value, scale);
      unpack_time(value, bit_fields, moment);
      return moment;
    default:
      return read_old(type, scale, bytes);
  }
}

bool is_time(ColumnType type) { return type == ColumnType::time || type == ColumnType::old_time; }

void append_moment(const Moment& moment, ColumnType type, uint8_t scale, std::string& out) {
  const auto field = [&](char separator, uint64_t value, size_t width) {
    out += separator;
    append_unsigned(value, out, width);
  };
  if (is_time(type)) {
    if (moment.negative) out += '-';
    append_unsigned(moment.hour, out, 2);
  } else {
    append_unsigned(moment.year, out, 4);
    field('-', moment.month, 2);
    field('-', moment.day, 2);
    if (type == ColumnType::date) return;
    field(' ', moment.hour, 2);
  }
  field(':', moment.minute, 2);
  field(':', moment.second, 2);
  if (scale > 0) field('.', moment.fraction, scale);
}

}  // namespace

size_t temporal_size(ColumnType type, uint8_t scale) {
  static constexpr std::array<uint8_t, max_scale + 1> old_time = {3, 4, 4, 5, 5, 5, 6};
  static constexpr std::array<uint8_t, max_scale + 1> old_datetime = {8, 6, 6, 7, 7, 7, 8};
  if (scale > max_scale) throw corrupt("no time has {} digits after the point", scale);
  switch (type) {
    case ColumnType::date:
      return 3;
    case ColumnType::time:
      return 3 + fraction_size(scale);
    case ColumnType::datetime:
      return 5 + fraction_size(scale);
    case ColumnType::old_time:
      return old_time[scale];
    case ColumnType::old_datetime:
      return old_datetime[scale];
    default:
      return 4 + fraction_size(scale);
  }
}

void append_temporal(ColumnType type, uint8_t scale, std::string_view bytes, std::string& out) {
  const std::string_view value = ByteReader(bytes).take(temporal_size(type, scale));
  append_moment(read(type, scale, value), type, scale, out);
}

void append_json_temporal(ColumnType type, int64_t packed, std::string& out) {
  Moment moment;
  uint64_t value = magnitude(packed, moment);
  moment.fraction = pop_fraction(value, max_scale);
  if (is_time(type)) {
    unpack_time(value, bit_fields, moment);
  } else {
    unpack_datetime(value, bit_fields, moment);
  }
  append_moment(moment, type, max_scale, out);
}

}  // namespace lockstep::row
