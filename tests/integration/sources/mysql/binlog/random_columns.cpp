#include "integration/sources/mysql/binlog/random_columns.h"

#include <fmt/core.h>

namespace lockstep::test {

using Use = RandomColumn::Use;

RandomColumn RandomColumns::column() {
  constexpr RandomColumn (RandomColumns::* kinds[])() = {
      &RandomColumns::integer,  &RandomColumns::integer,  &RandomColumns::decimal,
      &RandomColumns::temporal, &RandomColumns::temporal, &RandomColumns::text,
      &RandomColumns::text,     &RandomColumns::bytes,    &RandomColumns::labelled,
      &RandomColumns::filler,   &RandomColumns::address};
  const int last = static_cast<int>(std::size(kinds)) - (mariadb_ ? 1 : 2);
  return (this->*kinds[between(0, last)])();
}

std::string RandomColumns::json_scalar() {
  switch (between(0, 4)) {
    case 0:
      return pick({"true", "false", "null", "0", "-32768", "65535", "2147483648", "0.0", "1e15",
                   "-9223372036854775808", "18446744073709551615", "1e14", "1e-15", "1e-16"});
    case 1:
      return fmt::format("{}{}{}", pick({"", "-"}), between(1, 9), digits(between(0, 17)));
    case 2:
      return fmt::format("{}{}.{}e{}", pick({"", "-"}), between(1, 9), digits(between(1, 16)),
                         one_in(4) ? between(-300, 300) : between(-20, 20));
    default:
      return '"' +
             repeat(between(0, one_in(8) ? 200 : 6),
                    {"a", " ", "é", "😀", "]", "{", ",", R"(\")", R"(\\)", R"(\n)", R"(\/)",
                     R"(\u00e9)", R"(\ud83d\ude00)"}) +
             '"';
  }
}

RandomColumn RandomColumns::integer() {
  if (one_in(8)) return {"YEAR", [this] { return std::to_string(between(1880, 2155)); }};
  if (one_in(6)) {
    return {fmt::format("BIT({})", between(1, 64)),
            [this] { return std::to_string(engine_() >> between(0, 63)); }, Use::key_as_number};
  }
  std::string type = pick({"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"});
  if (one_in(2)) type += fmt::format("({})", between(1, 30));
  return {type + pick({"", "", " UNSIGNED", " ZEROFILL"}),
          [this] { return pick({"", "", "-"}) + digits(between(1, 21)); }};
}

RandomColumn RandomColumns::decimal() {
  const int precision = between(1, one_in(2) ? 12 : 65);
  const int scale = between(0, std::min(precision, mariadb_ ? 38 : 30));
  return {fmt::format("DECIMAL({},{}){}", precision, scale, pick({"", "", " ZEROFILL"})),
          [this, precision, scale] {
            return fmt::format("'{}0{}.{}0'", pick({"", "-"}),
                               digits(between(0, precision - scale)), digits(between(0, scale)));
          }};
}

RandomColumn RandomColumns::temporal() {
  const int scale = between(0, 6);
  const auto moment = [this](int first_year, int last_year) {
    return [=, this] { return fmt::format("'{} {}'", date(first_year, last_year), time(23)); };
  };
  switch (between(0, 3)) {
    case 0:
      return {"DATE", moment(0, 9999)};
    case 1:
      return {fmt::format("DATETIME({})", scale), moment(0, 9999)};
    case 2:
      return {fmt::format("TIMESTAMP({})", scale), moment(1970, 2038)};
    default:
      return {fmt::format("TIME({})", scale),
              [this] { return fmt::format("'{}{}'", pick({"", "-"}), time(one_in(2) ? 0 : 900)); }};
  }
}

RandomColumn RandomColumns::text() {
  const std::string type =
      one_in(3) ? fmt::format("CHAR({})", pick({"0", "1", "9", "63", "64", "128", "255"}))
      : one_in(2)
          ? fmt::format("VARCHAR({}){}", pick({"1", "63", "64", "255", "256"}), compression())
          : pick({"TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT"}) + compression();
  const std::string charset = pick({"utf8mb4", "utf8mb4", "utf8mb3", "latin1", "gbk", "sjis",
                                    "ujis", "cp1251", "ucs2", "utf16", "utf16le", "utf32"});
  return {type + " CHARSET " + charset, [this] {
            return "'" +
                   repeat(between(0, one_in(4) ? 300 : 8),
                          {"a", "Z", " ", " ", "é", "€", "州", "я", "😀", "†", "\\0", "\\t"}) +
                   "'";
          }};
}

RandomColumn RandomColumns::bytes() {
  if (one_in(8)) return {"POINT", [this] { return fmt::format("POINT({}, 1)", between(0, 99)); }};
  const std::string type =
      one_in(3)   ? fmt::format("BINARY({})", pick({"1", "4", "16", "255"}))
      : one_in(2) ? fmt::format("VARBINARY({}){}", pick({"16", "254", "255", "256"}), compression())
                  : pick({"TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB"}) + compression();
  return {type, [this] { return "X'" + hex(between(0, one_in(4) ? 300 : 17)) + "'"; }};
}

RandomColumn RandomColumns::labelled() {
  const bool set = one_in(2);
  const int count = set ? between(1, 64) : between(1, one_in(4) ? 300 : 5);
  std::string labels;
  for (int i = 0; i < count; ++i) {
    labels += fmt::format("{}'{}{}'", i == 0 ? "" : ",",
                          repeat(between(0, 3), {"a", "é", " ", "''", "\\\\", "\\n", "\\0", ")",
                                                 "\"", set ? "." : ","}),
                          i);
  }
  return {fmt::format("{}({}) CHARSET {}", set ? "SET" : "ENUM", labels,
                      pick({"utf8mb4", "latin1", "gbk", "utf16"})),
          [this, set, count] {
            return std::to_string(set ? engine_() >> (64 - count) : between(0, count));
          }};
}

RandomColumn RandomColumns::address() {
  if (one_in(4)) return {"INET4", [this] { return "X'" + hex(4) + "'"; }};
  if (one_in(3)) {
    return {"UUID",
            [this] { return fmt::format("'{}{}0{}80{}'", hex(6), between(1, 7), hex(1), hex(7)); }};
  }
  return {"INET6", [this] {
            if (one_in(4))
              return "X'" + std::string(20, '0') + pick({"0000", "ffff"}) + hex(4) + "'";
            return "X'" + repeat(8, {"0000", "0000", "0000", "0001", "0a00", "ffff"}) + "'";
          }};
}

RandomColumn RandomColumns::filler() {
  return {pick({"FLOAT", "DOUBLE", "DOUBLE UNSIGNED", "JSON"}),
          [this] { return fmt::format("'{}'", between(0, 999)); }, Use::filler};
}

std::string RandomColumns::repeat(int count, std::initializer_list<std::string_view> choices) {
  std::string text;
  for (int i = 0; i < count; ++i) text += pick(choices);
  return text;
}

std::string RandomColumns::digits(int count) {
  if (one_in(4)) return repeat(count, {"0", "0", "0", "0", "0", "0", "0", "9"});
  return repeat(count, {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"});
}

std::string RandomColumns::hex(int byte_count) {
  return repeat(byte_count, {"00", "00", "00", "20", "41", "80", "c3", "ff"});
}

std::string RandomColumns::date(int first_year, int last_year) {
  return fmt::format("{:04}-{:02}-{:02}", between(first_year, last_year), between(0, 12),
                     between(0, 31));
}

std::string RandomColumns::time(int most_hours) {
  const int most = one_in(3) ? 0 : 59;
  return fmt::format("{:02}:{:02}:{:02}.{}", between(0, most_hours), between(0, most),
                     between(0, most), digits(between(1, 6)));
}

std::string RandomColumns::compression() { return mariadb_ && one_in(3) ? " COMPRESSED" : ""; }

}  // namespace lockstep::test
