#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "rules/key_batch.h"

namespace lockstep::rules {

class Matcher;

/// Column texts by column name, with "@schema" and "@table". An empty optional is NULL.
using NamedValues = std::map<std::string, std::optional<std::string>, std::less<>>;

/// Which changes delete a template's keys.
struct Triggers {
  std::string stem;               ///< Its fingerprint with no `columns` and no `depends_on`.
  std::set<std::string> columns;  ///< In lower case. Empty: all.
  std::set<std::string> queries;  ///< A digest of each of `depends_on`.

  /// Whether these delete the same keys as `other`, for every change that those do.
  [[nodiscard]] bool include(const Triggers& other) const;
  bool operator==(const Triggers&) const = default;
};

/// Every key that one template of a rule can produce. It learns its columns' types when the rule's
/// table is bound, and matches no column's text before that. It only ever widens, so keys from
/// before an ALTER still match. Safe from many threads; a match takes time linear in the key.
struct Pattern {
  RuleIndex rule = 0;
  uint16_t database = 0;
  std::string text;         ///< The template as written, for messages.
  std::string fingerprint;  ///< 16 hex digits that change only with which keys are deleted when.
  std::string glob;         ///< For SCAN MATCH. It is wider than matches().
  std::optional<std::string> field_glob;  ///< For HSCAN MATCH. Set if only fields are deleted.
  std::shared_ptr<Matcher> key_matcher;
  std::shared_ptr<Matcher> field_matcher;
  bool is_family = false;  ///< The template has `${*}`.
  Triggers triggers;

  /// Does not look at the `protect` list: see RuleSet::is_protected.
  [[nodiscard]] bool matches(std::string_view key) const;
  [[nodiscard]] bool matches_field(std::string_view field) const;

  /// If `key` matches, the values that it gives away: those of placeholders with no filter but
  /// hex, uuid, null and java.
  [[nodiscard]] std::optional<NamedValues> values_in(std::string_view key) const;
  /// The same, and also those behind lower and upper, in the case that the key has them.
  [[nodiscard]] std::optional<NamedValues> spellings_in(std::string_view key) const;
};

}  // namespace lockstep::rules
