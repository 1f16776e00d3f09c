#include "sources/mysql/statements/column.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "base/text.h"

namespace lockstep::statements {
namespace {

/// "decimal(10,2) unsigned" in its parts.
struct TypeText {
  explicit TypeText(std::string_view text) : name(text.substr(0, text.find_first_of("( "))) {
    rest = text.substr(name.size());
    if (!rest.starts_with('(')) return;
    size = parse_number<uint32_t>(rest.substr(1, rest.find_first_of(",)") - 1)).value_or(0);
    const size_t end = std::min(rest.find(')'), rest.size() - 1);
    scale = rest.substr(0, end).substr(std::min(rest.find(','), end));
    rest.remove_prefix(end + 1);
  }

  std::string_view name;
  uint64_t size = 0;
  std::string_view scale;
  std::string_view rest;
};

/// Types that spell a value alike, and differ only in how much they hold.
enum class Family { integer, text, bytes, padded_text, decimal };

struct Capacity {
  Family family;
  uint64_t least;  // What it is sure to hold,
  uint64_t most;   // and what it may.
};

std::optional<Capacity> capacity_of(const TypeText& type) {
  constexpr std::array<std::string_view, 5> integers{"tinyint", "smallint", "mediumint", "int",
                                                     "bigint"};
  constexpr std::array<std::string_view, 4> sizes{"tiny", "", "medium", "long"};
  constexpr uint64_t longest_character = 4;
  if (const auto* found = std::ranges::find(integers, type.name); found != integers.end()) {
    // Drivers give TINYINT(1) as a boolean.
    if (type.name == "tinyint" && type.size == 1) return std::nullopt;
    const auto rank = static_cast<uint64_t>(found - integers.begin());
    return Capacity{Family::integer, rank, rank};
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    const uint64_t bytes = (uint64_t{1} << (8 * (i + 1))) - 1;
    if (type.name == std::string(sizes[i]) + "text") return Capacity{Family::text, bytes, bytes};
    if (type.name == std::string(sizes[i]) + "blob") return Capacity{Family::bytes, bytes, bytes};
  }
  if (type.name == "varchar") {
    return Capacity{Family::text, type.size, type.size * longest_character};
  }
  if (type.name == "varbinary") return Capacity{Family::bytes, type.size, type.size};
  if (type.name == "char") return Capacity{Family::padded_text, type.size, type.size};
  if (type.name == "decimal") return Capacity{Family::decimal, type.size, type.size};
  return std::nullopt;
}

bool holds_all_of(std::string_view after, std::string_view before) {
  if (before.starts_with("enum(") || before.starts_with("set(")) {
    // information_schema shows "?" for any character of four bytes.
    if (before.find('?') != std::string_view::npos) return false;
    return after == before || after.starts_with(std::string(before, 0, before.size() - 1) + ",'");
  }
  if (after == before) return true;
  const TypeText from(before);
  const TypeText to(after);
  if (from.rest != to.rest || from.scale != to.scale || from.rest.ends_with("zerofill")) {
    return false;
  }
  const std::optional<Capacity> old_room = capacity_of(from);
  const std::optional<Capacity> new_room = capacity_of(to);
  if (!old_room || !new_room || old_room->family != new_room->family) return false;
  return new_room->least >= (from.name == to.name ? old_room->least : old_room->most);
}

}  // namespace

// Outside strict mode, NOT NULL turns each NULL into a zero. AUTO_INCREMENT numbers the zeros.
bool keeps_values(const Column& before, const Column& after) {
  return before.collation == after.collation && before.generated == after.generated &&
         before.expression == after.expression && before.invisible == after.invisible &&
         (after.nullable || !before.nullable) && (before.auto_increment || !after.auto_increment) &&
         holds_all_of(after.type, before.type);
}

}  // namespace lockstep::statements
