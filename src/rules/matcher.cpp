#include "rules/matcher.h"

#include <algorithm>

#include "rules/glob.h"
#include "rules/java_string.h"
#include "rules/shape.h"

namespace lockstep::rules {
namespace {

// More can only come from as many differently named tables. They then count as any text.
constexpr size_t max_expressions = 2000;

// Older Redis servers take time exponential in a glob's stars.
constexpr size_t max_stars = 3;

const std::string no_text = R"([^\000-\377])";

std::string infer_separators(std::string_view literal) {
  const size_t other = literal.find_first_of("/|#.-_");
  if (literal.find(':') != std::string_view::npos || other == std::string_view::npos) return ":";
  return {':', literal[other]};
}

std::optional<std::string> undo_filters(const Part& part, std::string_view text, bool any_case) {
  std::optional<std::string> value(text);
  bool case_is_lost = false;
  for (auto filter = part.filters.rbegin(); value && filter != part.filters.rend(); ++filter) {
    // Hex digits mean the same in either case.
    case_is_lost = filter->changes_case();
    if (!case_is_lost) value = filter->undo(*value);
  }
  return case_is_lost && !any_case ? std::nullopt : value;
}

}  // namespace

Matcher::Matcher(Template source, std::vector<Input> inputs,
                 const std::optional<std::string>& separators)
    : source_(std::move(source)),
      inputs_(std::move(inputs)),
      separators_(separators.value_or(infer_separators(source_.literal_text()))) {}

void Matcher::widen(const Part& placeholder, const std::string& expression) {
  const std::scoped_lock lock(mutex_);
  std::set<std::string>& known = expressions_[&placeholder];
  if (known.contains(expression)) return;
  const bool full = known.size() >= max_expressions;
  if (!known.insert(full ? Shape().expression(separators_) : expression).second) return;
  regex_.reset();
  ++widenings;
}

std::string Matcher::expression(std::span<const Part> parts, bool capture) {
  std::string whole;
  for (const Part& part : parts) {
    if (part.kind == Part::Kind::literal) {
      whole += Regex::quote(part.text);
    } else if (part.kind == Part::Kind::range) {
      whole += range_expression(part);
    } else if (part.kind == Part::Kind::any) {
      whole += ".*";
    } else {
      const bool transparent = part.kind == Part::Kind::group && part.filters.empty();
      whole += capture && part.kind == Part::Kind::input ? "(" : "(?:";
      whole += transparent ? expression(part.parts, false) : no_text;
      for (const std::string& alternative : expressions_[&part]) whole += "|" + alternative;
      if (part.null_text) whole += "|" + Regex::quote(*part.null_text);
      whole += ")";
    }
  }
  return whole;
}

Regex Matcher::regex() {
  const std::scoped_lock lock(mutex_);
  if (!regex_) regex_.emplace(expression(source_.parts, true));
  return *regex_;
}

std::optional<std::string> Matcher::unwrap_java(std::string_view text) const {
  if (!text.starts_with(*source_.java_prefix)) return std::nullopt;
  return read_java_string(text.substr(source_.java_prefix->size()));
}

bool Matcher::matches(std::string_view text) {
  if (!source_.java_prefix) return regex().matches(text);
  const auto plain = unwrap_java(text);
  return plain && regex().matches(*plain);
}

std::optional<NamedValues> Matcher::values_in(std::string_view text, bool any_case) {
  const auto plain = source_.java_prefix ? unwrap_java(text) : std::string(text);
  std::vector<std::string_view> groups(
      1 + std::ranges::count(source_.parts, Part::Kind::input, &Part::kind));
  if (!plain || !regex().matches(*plain, groups)) return std::nullopt;

  NamedValues values;
  size_t group = 0;
  for (const Part& part : source_.parts) {
    if (part.kind != Part::Kind::input) continue;
    const std::string_view found = groups[++group];
    if (found == part.null_text) {
      values[inputs_[part.input].name] = std::nullopt;
    } else if (auto value = undo_filters(part, found, any_case)) {
      values[inputs_[part.input].name] = std::move(value);
    }
  }
  return values;
}

std::string Matcher::glob() const {
  std::string glob;
  if (source_.java_prefix) glob = escape_glob(*source_.java_prefix).append(java_header) + "??";
  size_t stars = 0;
  bool after_star = false;
  for (const Part& part : source_.parts) {
    // Java spells NUL and the characters of four bytes in its own way.
    const bool as_written =
        part.kind == Part::Kind::literal &&
        (!source_.java_prefix || std::ranges::none_of(part.text, [](unsigned char byte) {
          return byte == 0 || byte >= 0xF0;
        }));
    if (as_written) {
      glob += escape_glob(part.text);
    } else if (!after_star) {
      glob += '*';
      if (++stars == max_stars) break;
    }
    after_star = !as_written;
  }
  return glob;
}

bool Pattern::matches(std::string_view key) const { return key_matcher->matches(key); }

bool Pattern::matches_field(std::string_view field) const {
  return field_matcher && field_matcher->matches(field);
}

std::optional<NamedValues> Pattern::values_in(std::string_view key) const {
  return key_matcher->values_in(key, false);
}

std::optional<NamedValues> Pattern::spellings_in(std::string_view key) const {
  return key_matcher->values_in(key, true);
}

}  // namespace lockstep::rules
