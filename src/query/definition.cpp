#include "query/definition.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace lockstep::query {
namespace {

std::string_view base_type(const Column& column) {
  return std::string_view(column.type).substr(0, column.type.find_first_of("( "));
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_padded(const Column& column) { return column.type.ends_with("zerofill"); }

bool is_numeric(Domain domain) { return domain == Domain::integer || domain == Domain::decimal; }

}  // namespace

bool keeps_ascii_apart(std::string_view collation) {
  return collation.ends_with("_bin") ||
         is_among(collation.substr(collation.find('_') + 1),
                  {"general_ci", "unicode_ci", "unicode_520_ci", "0900_ai_ci", "0900_as_ci",
                   "0900_as_cs", "uca1400_ai_ci", "uca1400_as_ci", "uca1400_as_cs"}) ||
         collation == "latin1_swedish_ci";
}

bool Column::operator==(const Column& other) const {
  // Types of one kind differ only in how much they hold.
  const auto kind_of = [](const Column& column) -> std::string_view {
    const std::string_view base = base_type(column);
    if (is_padded(column)) return column.type;
    if (domain_of(column) == Domain::integer) return "int";
    if (base == "varchar" || base.ends_with("text")) return "text";
    if (base == "varbinary" || base.ends_with("blob")) return "blob";
    return is_among(base, {"char", "decimal", "enum", "set"}) ? base : column.type;
  };
  return name == other.name && collation == other.collation && kind_of(*this) == kind_of(other);
}

bool Definition::is_unique(const std::set<std::string>& names) const {
  const auto is_named = [&](const std::string& one) { return names.contains(one); };
  return std::ranges::any_of(indexes, [&](const Index& index) {
    return index.unique && std::ranges::all_of(index.columns, is_named);
  });
}

const Column* Definition::find(std::string_view column) const {
  const auto found = std::ranges::find(columns, ascii_lower(column),
                                       [](const Column& own) { return ascii_lower(own.name); });
  return found == columns.end() ? nullptr : &*found;
}

Domain domain_of(const Column& column) {
  const std::string_view type = base_type(column);
  if (is_among(type, {"tinyint", "smallint", "mediumint", "int", "bigint"})) return Domain::integer;
  if (type == "decimal") return Domain::decimal;
  if (is_among(type, {"date", "datetime", "timestamp", "time", "uuid", "inet4", "inet6"})) {
    return Domain::typed_text;
  }
  if (type.ends_with("binary") || type.ends_with("blob")) return Domain::bytes;
  const bool is_text = type.ends_with("char") || type.ends_with("text") || type == "enum";
  return is_text && column.collation != "binary" ? Domain::text : Domain::unsupported;
}

bool compare_alike(const Column& a, const Column& b) {
  const Domain domain = domain_of(a);
  if (is_numeric(domain)) return is_numeric(domain_of(b));
  if (domain != domain_of(b) || domain == Domain::unsupported) return false;
  return domain == Domain::typed_text ? a.type == b.type : a.collation == b.collation;
}

bool spell_alike(const Column& a, const Column& b) {
  if (!compare_alike(a, b)) return false;
  if (domain_of(a) == Domain::text) {
    return a.collation.ends_with("_nopad_bin") || a.collation.ends_with("_0900_bin");
  }
  const auto is_plain = [](const Column& column) {
    return domain_of(column) != Domain::decimal && !is_padded(column);
  };
  return a.type == b.type || (is_plain(a) && is_plain(b));
}

std::string why_no_link(const Column& a, const Column& b) {
  if (compare_alike(a, b)) return "";
  const auto is_free_text = [](const Column& column) {
    return domain_of(column) == Domain::text && base_type(column) != "enum";
  };
  // A literal of the one is converted as its column would be.
  if (domain_of(a) == Domain::integer && is_free_text(b)) return "";
  if (domain_of(b) == Domain::integer && is_free_text(a)) return "";
  if (domain_of(a) == Domain::text && domain_of(b) == Domain::text) {
    return fmt::format("{} ({}) and {} ({}) compare differently: give them one collation", a.name,
                       a.collation, b.name, b.collation);
  }
  return fmt::format(
      "{} ({}) and {} ({}) cannot be looked up by each other: join on integers, decimals, text, "
      "bytes or times of one type",
      a.name, a.type, b.name, b.type);
}

bool can_seek(const Column& sought, const Column& given) {
  return domain_of(sought) != Domain::text || domain_of(given) == Domain::text;
}

bool Filter::may_pass(std::string_view text) const {
  if (domain_of(column) == Domain::integer) return is_padded(column) || text == value;
  const bool is_ascii = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  if (!is_ascii || !keeps_ascii_apart(column.collation)) return true;
  return ascii_lower(trim(text)) == ascii_lower(trim(value));
}

}  // namespace lockstep::query
