#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <random>
#include <string>
#include <string_view>

namespace lockstep::test {

struct RandomColumn {
  enum class Use { key, key_as_number, filler };

  std::string type;
  std::function<std::string()> value;  ///< An SQL expression. It may be out of the type's range.
  Use use = Use::key;
};

/// Makes column types and values, with a liking for the ends of their ranges. The same seed gives
/// the same ones. It must outlive its columns.
class RandomColumns {
 public:
  RandomColumns(uint64_t seed, bool mariadb) : engine_(seed), mariadb_(mariadb) {}

  RandomColumn column();
  /// JSON text.
  std::string json_scalar();

  int between(int least, int most) {
    return least + static_cast<int>(engine_() % (most - least + 1));
  }
  bool one_in(int count) { return between(1, count) == 1; }
  std::string pick(std::initializer_list<std::string_view> choices) {
    return std::string(std::data(choices)[engine_() % choices.size()]);
  }

 private:
  RandomColumn integer();
  RandomColumn decimal();
  RandomColumn temporal();
  RandomColumn text();
  RandomColumn bytes();
  RandomColumn labelled();
  RandomColumn address();
  RandomColumn filler();

  std::string repeat(int count, std::initializer_list<std::string_view> choices);
  std::string digits(int count);
  std::string hex(int byte_count);
  std::string date(int first_year, int last_year);
  std::string time(int most_hours);
  std::string compression();

  std::mt19937_64 engine_;
  bool mariadb_;
};

}  // namespace lockstep::test
