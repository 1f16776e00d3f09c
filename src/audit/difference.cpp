#include "audit/difference.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"

namespace lockstep::audit {
namespace {

constexpr size_t most_shown_bytes = 80;
constexpr size_t most_shown_places = 5;
constexpr Json::Limits limits{.bytes = size_t{64} << 20, .depth = 128};

std::string shortened(std::string_view text) {
  return printable(text.substr(0, most_shown_bytes)) +
         (text.size() > most_shown_bytes ? "..." : "");
}

std::string contrast(std::string_view cached, std::string_view wanted) {
  // Long values are shown from near the first byte that differs.
  const auto same = static_cast<size_t>(std::ranges::mismatch(cached, wanted).in1 - cached.begin());
  const size_t from = same < most_shown_bytes ? 0 : same - most_shown_bytes / 4;
  return fmt::format("cache {0}{1}, database {0}{2}", from > 0 ? "..." : "",
                     shortened(cached.substr(from)), shortened(wanted.substr(from)));
}

Json as_json(const std::map<std::string, std::string>& fields) {
  return Json::Object(fields.begin(), fields.end());
}

// 5.0 becomes 5, as some encoders write it.
Json normalised(const Json& json) {
  constexpr double exact_below = 1e15;
  if (const auto* number = json.get_if<double>();
      number != nullptr && *number < exact_below && *number > -exact_below) {
    const auto whole = static_cast<int64_t>(*number);
    return static_cast<double>(whole) == *number ? Json(whole) : json;
  }
  if (const auto* elements = json.get_if<Json::Array>()) {
    Json::Array array(elements->size());
    std::ranges::transform(*elements, array.begin(), normalised);
    return array;
  }
  if (const auto* members = json.get_if<Json::Object>()) {
    Json::Object object;
    for (const auto& [name, member] : *members) object.emplace_back(name, normalised(member));
    return object;
  }
  return json;
}

Json read(std::string_view text, bool sort_rows) {
  Json json = normalised(Json::parse(text, limits));
  if (!sort_rows || json.get_if<Json::Array>() == nullptr) return json;
  std::multimap<std::string, const Json*> rows;
  for (const Json& row : json.array()) rows.emplace(row.dump(), &row);
  Json::Array sorted;
  for (const auto& row : rows) sorted.push_back(*row.second);
  return sorted;
}

/// The numbers with more digits than a double tells apart, as a long DECIMAL has.
std::multiset<std::string_view> long_numbers(std::string_view text) {
  constexpr std::string_view digits = "0123456789.";
  constexpr size_t safe_size = 15;
  std::multiset<std::string_view> numbers;
  while (text.find_first_of(digits) != std::string_view::npos) {
    text.remove_prefix(text.find_first_of(digits));
    std::string_view number = text.substr(0, text.find_first_not_of(digits));
    text.remove_prefix(number.size());
    if (number.find('.') != std::string_view::npos) {
      number = number.substr(0, number.find_last_not_of('0') + 1);
      if (number.ends_with('.')) number.remove_suffix(1);
    }
    const size_t first = number.find_first_not_of("0.");
    if (first < number.size() && number.size() - first > safe_size) numbers.insert(number);
  }
  return numbers;
}

/// Lists the places at which two documents differ.
class Places {
 public:
  void compare(const std::string& path, const Json* cached, const Json* wanted) {
    if (cached != nullptr && wanted != nullptr &&
        (*cached == *wanted || descend(path, *cached, *wanted))) {
      return;
    }
    if (++count_ > most_shown_places) return;
    const auto spell = [](const Json* json) { return json != nullptr ? json->dump() : "nothing"; };
    lines_.push_back((path.empty() ? "" : shortened(path) + ": ") +
                     contrast(spell(cached), spell(wanted)));
  }

  [[nodiscard]] std::optional<std::string> text() const {
    if (count_ == 0) return std::nullopt;
    const size_t hidden = count_ - lines_.size();
    return join(lines_, "; ") + (hidden > 0 ? fmt::format("; and {} more", hidden) : "");
  }

 private:
  bool descend(const std::string& path, const Json& cached, const Json& wanted) {
    if (cached.get_if<Json::Object>() != nullptr && wanted.get_if<Json::Object>() != nullptr) {
      std::map<std::string_view, std::pair<const Json*, const Json*>> members;
      for (const auto& [name, member] : cached.object()) members[name].first = &member;
      for (const auto& [name, member] : wanted.object()) members[name].second = &member;
      for (const auto& [name, both] : members) {
        compare(fmt::format("{}{}{}", path, path.empty() ? "" : ".", name), both.first,
                both.second);
      }
      return true;
    }
    const auto* ours = cached.get_if<Json::Array>();
    const auto* theirs = wanted.get_if<Json::Array>();
    if (ours == nullptr || theirs == nullptr) return false;
    for (size_t i = 0; i < std::max(ours->size(), theirs->size()); ++i) {
      compare(fmt::format("{}[{}]", path, i), i < ours->size() ? &(*ours)[i] : nullptr,
              i < theirs->size() ? &(*theirs)[i] : nullptr);
    }
    return true;
  }

  std::vector<std::string> lines_;
  size_t count_ = 0;
};

std::optional<std::string> places_between(const Json& cached, const Json& wanted) {
  Places places;
  places.compare("", &cached, &wanted);
  return places.text();
}

std::string spell(const std::optional<values::Content>& content) {
  if (!content) return "nothing";
  return content->fields.empty() ? content->text : as_json(content->fields).dump();
}

bool means_not_found(values::Format format, const std::optional<values::Content>& content) {
  return !content || (format == values::Format::object && content->text == "null") ||
         (format == values::Format::array && content->text == "[]");
}

}  // namespace

std::optional<std::string> difference(values::Format format, bool ordered,
                                      const std::optional<values::Content>& cached,
                                      const std::optional<values::Content>& wanted) {
  if (cached == wanted) return std::nullopt;
  if (means_not_found(format, cached) && means_not_found(format, wanted)) return std::nullopt;
  if (!cached || !wanted || format == values::Format::text)
    return contrast(spell(cached), spell(wanted));
  if (format == values::Format::hash)
    return places_between(as_json(cached->fields), as_json(wanted->fields));
  try {
    const bool sort_rows = format == values::Format::array && !ordered;
    auto places = places_between(read(cached->text, sort_rows), read(wanted->text, sort_rows));
    if (places || long_numbers(cached->text) == long_numbers(wanted->text)) return places;
  } catch (const Error&) {
    return "it is not JSON: " + contrast(cached->text, wanted->text);
  }
  return contrast(cached->text, wanted->text);
}

}  // namespace lockstep::audit
