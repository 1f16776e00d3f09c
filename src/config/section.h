#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "config/document.h"

namespace lockstep::config {

/// One table of the config. A getter returns nothing for a key that is left out. Every Error names
/// the file, the line and the key.
class Section {
 public:
  /// Throws Error if `table` has a key that known_keys() does not list. `table` must outlive it,
  /// and is null for a section that is left out.
  Section(const Node* table, std::string name, std::string file);

  [[nodiscard]] Section section(std::string_view key) const;
  [[nodiscard]] std::vector<Section> sections(std::string_view key) const;

  [[nodiscard]] bool exists() const { return table_ != nullptr; }
  [[nodiscard]] bool has(std::string_view key) const { return find(key) != nullptr; }
  void require(std::string_view key, std::string_view example) const;

  [[nodiscard]] std::optional<std::string> text(std::string_view key) const;
  [[nodiscard]] std::optional<int64_t> integer(std::string_view key, int64_t least,
                                               int64_t most) const;
  [[nodiscard]] std::optional<Duration> duration(std::string_view key, Duration least) const;
  /// One duration counts as a list, and a key that is left out as an empty one.
  [[nodiscard]] std::vector<Duration> durations(std::string_view key) const;
  /// The place in `words` of the key's text.
  [[nodiscard]] std::optional<size_t> choice(std::string_view key,
                                             const std::vector<std::string>& words) const;
  /// With ${VAR} expanded, and relative to the config's folder.
  [[nodiscard]] std::optional<std::string> path(std::string_view key) const;
  [[nodiscard]] std::string beside_config(const std::string& path) const;

  /// These call `use` with the key's text, or with each text of its list, and add the place to any
  /// Error that it throws. One text counts as a list.
  using Use = std::function<void(const std::string&)>;
  void with_text(std::string_view key, const Use& use) const;
  void with_each_text(std::string_view key, const Use& use) const;

  /// "lockstep.toml:12".
  [[nodiscard]] std::string origin() const { return place_of(table_); }
  [[noreturn]] void fail(std::string_view key, std::string_view message) const;

 private:
  [[nodiscard]] const Node* find(std::string_view key) const;
  [[nodiscard]] std::string place_of(const Node* node) const;
  [[nodiscard]] std::string full_name(std::string_view key) const;
  [[noreturn]] void fail(const Node* node, std::string_view key, std::string_view message) const;
  [[nodiscard]] Duration duration_in(const Node& node, std::string_view key) const;
  void use_text(const Node& node, std::string_view key, const Use& use) const;

  const Node* table_;
  std::string name_;
  std::string file_;
};

}  // namespace lockstep::config
