#pragma once

#include <optional>
#include <string>
#include <vector>

#include "first_run/keyspace/key_family.h"
#include "first_run/keyspace/schema.h"

namespace lockstep::first_run {

/// How a family's keys follow from a table's rows.
struct TableFit {
  std::string key;  ///< A template.
  std::optional<std::string> field;
  std::vector<std::string> columns;  ///< Those in the templates.
  std::vector<std::string> notes;    ///< The evidence, and what to check.
  size_t values_found = 0;           ///< How many sampled values the table was seen to hold.
};

/// Finds a column for each slot: one that the words before the slot name, or else an indexed one
/// that holds the sampled values. A page's number becomes `${*}`. With `is_loose`, so does any slot
/// of a list that no column fits.
std::optional<TableFit> fit_table(const KeyFamily& family, const Table& table, Schema& schema,
                                  bool is_loose);

/// Whether a word such as "search" stands before its first slot.
bool is_list(const KeyFamily& family);

inline constexpr std::string_view any_text = "${*}";

/// `bytes` as a template's literal text.
std::string literal_in_template(std::string_view bytes);

/// `${name}` with `filters`, such as "|lower".
std::string placeholder(const std::string& column, std::string_view filters = "");

}  // namespace lockstep::first_run
