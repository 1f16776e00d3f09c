#include "config/section.h"

#include <algorithm>
#include <filesystem>

#include "base/errors.h"
#include "base/text.h"
#include "config/known_keys.h"
#include "config/variables.h"

namespace lockstep::config {
namespace {

bool is_table(const Node& node) { return std::holds_alternative<Node::Table>(node.value); }

std::string hint_for(const std::string& key, const std::vector<std::string>& known) {
  std::vector<std::string> homes;
  for (const auto& [section, keys] : known_keys()) {
    if (!section.empty() && std::ranges::find(keys, key) != keys.end()) {
      homes.push_back("[" + section + "]");
    }
  }
  if (!homes.empty()) return " here: it belongs under " + join(homes, " or ");
  return did_you_mean(key, known) + "; the keys here are " + join(known, ", ");
}

}  // namespace

Section::Section(const Node* table, std::string name, std::string file)
    : table_(table), name_(std::move(name)), file_(std::move(file)) {
  if (table_ == nullptr) return;
  const std::vector<std::string>& known = known_keys().at(name_);
  for (const Node& member : std::get<Node::Table>(table_->value).members) {
    if (std::ranges::find(known, member.key) == known.end()) {
      fail(member.key, "unknown key" + hint_for(member.key, known));
    }
  }
}

const Node* Section::find(std::string_view key) const {
  if (table_ == nullptr) return nullptr;
  const std::vector<Node>& members = std::get<Node::Table>(table_->value).members;
  const auto found = std::ranges::find(members, key, &Node::key);
  return found == members.end() ? nullptr : &*found;
}

std::string Section::place_of(const Node* node) const {
  return node == nullptr ? file_ : fmt::format("{}:{}", file_, node->line);
}

std::string Section::full_name(std::string_view key) const {
  return (name_.empty() ? "" : name_ + ".").append(key);
}

void Section::fail(const Node* node, std::string_view key, std::string_view message) const {
  throw invalid("{}: {}: {}", place_of(node), full_name(key), message);
}

void Section::fail(std::string_view key, std::string_view message) const {
  fail(has(key) ? find(key) : table_, key, message);
}

Section Section::section(std::string_view key) const {
  const Node* node = find(key);
  if (node != nullptr && !is_table(*node)) {
    fail(key, fmt::format("must be one table: write [{}] above its keys", full_name(key)));
  }
  return {node, full_name(key), file_};
}

std::vector<Section> Section::sections(std::string_view key) const {
  const Node* node = find(key);
  if (node == nullptr) return {};
  const auto* list = std::get_if<Node::List>(&node->value);
  if (list == nullptr || !std::ranges::all_of(list->items, is_table)) {
    fail(key, fmt::format("write [[{}]], with double brackets, above each one", full_name(key)));
  }
  std::vector<Section> sections;
  sections.reserve(list->items.size());
  for (const Node& item : list->items) sections.emplace_back(&item, full_name(key), file_);
  return sections;
}

void Section::require(std::string_view key, std::string_view example) const {
  if (has(key)) return;
  const std::string where = exists() ? "" : " under [" + name_ + "]";
  fail(key, fmt::format("is missing: add a line such as {} = {}{}", key, example, where));
}

void Section::use_text(const Node& node, std::string_view key, const Use& use) const {
  const auto* text = std::get_if<std::string>(&node.value);
  if (text == nullptr) fail(&node, key, "must be text in quotes");
  try {
    use(*text);
  } catch (const Error& error) {
    fail(&node, key, error.what());
  }
}

void Section::with_text(std::string_view key, const Use& use) const {
  if (const Node* node = find(key)) use_text(*node, key, use);
}

void Section::with_each_text(std::string_view key, const Use& use) const {
  const Node* node = find(key);
  if (node == nullptr) return;
  if (const auto* list = std::get_if<Node::List>(&node->value)) {
    for (const Node& item : list->items) use_text(item, key, use);
  } else {
    use_text(*node, key, use);
  }
}

std::optional<std::string> Section::text(std::string_view key) const {
  std::optional<std::string> found;
  with_text(key, [&](const std::string& text) { found = text; });
  return found;
}

std::optional<int64_t> Section::integer(std::string_view key, int64_t least, int64_t most) const {
  const Node* node = find(key);
  if (node == nullptr) return std::nullopt;
  const auto* number = std::get_if<int64_t>(&node->value);
  if (number == nullptr || *number < least || *number > most) {
    fail(key, fmt::format("must be a whole number from {} to {}, without quotes", least, most));
  }
  return *number;
}

Duration Section::duration_in(const Node& node, std::string_view key) const {
  Duration found{};
  const auto* number = std::get_if<int64_t>(&node.value);
  if (std::holds_alternative<std::string>(node.value)) {
    use_text(node, key, [&](const std::string& text) { found = parse_duration(text); });
  } else if (number == nullptr || *number != 0) {
    fail(key, R"(needs a unit and quotes, as in "500ms" or "1.5s")");
  }
  return found;
}

std::optional<Duration> Section::duration(std::string_view key, Duration least) const {
  const Node* node = find(key);
  if (node == nullptr) return std::nullopt;
  const Duration found = duration_in(*node, key);
  if (found < least) fail(key, "must be at least " + format_duration(least));
  return found;
}

std::vector<Duration> Section::durations(std::string_view key) const {
  const Node* node = find(key);
  if (node == nullptr) return {};
  const auto* list = std::get_if<Node::List>(&node->value);
  if (list == nullptr) return {duration_in(*node, key)};
  std::vector<Duration> found;
  found.reserve(list->items.size());
  for (const Node& item : list->items) found.push_back(duration_in(item, key));
  return found;
}

std::optional<size_t> Section::choice(std::string_view key,
                                      const std::vector<std::string>& words) const {
  const auto word = text(key);
  if (!word) return std::nullopt;
  const auto found = std::ranges::find(words, ascii_lower(trim(*word)));
  if (found == words.end()) {
    fail(key, "must be one of " + join(words, ", ") + did_you_mean(*word, words));
  }
  return found - words.begin();
}

std::string Section::beside_config(const std::string& path) const {
  if (path.empty()) throw invalid("the path is empty: name a file, or leave the key out");
  return std::filesystem::path(file_).parent_path() / path;
}

std::optional<std::string> Section::path(std::string_view key) const {
  std::optional<std::string> found;
  with_text(key, [&](const std::string& text) { found = beside_config(expand_variables(text)); });
  return found;
}

}  // namespace lockstep::config
