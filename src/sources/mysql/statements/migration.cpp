#include "sources/mysql/statements/migration.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "base/text.h"
#include "rules/filter.h"
#include "rules/rule.h"

namespace lockstep::statements {
namespace {

using rules::folded;
using Kind = Alteration::Clause::Kind;

bool names_no_columns(const rules::Rule& rule) {
  return !rule.spec.reads && rule.spec.columns.empty();
}

bool is_in_key(const rules::Rule& rule, const std::string& name) {
  return std::ranges::any_of(rule.inputs, [&](const rules::Input& input) {
    return input.kind == rules::Input::Kind::column && folded(input.column) == name;
  });
}

// MySQL shows an expression with its quotes escaped and other text garbled, so it is only searched.
bool may_use(const std::string& expression, const std::string& name) {
  const auto is_word = [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_'; };
  if (!std::ranges::all_of(name, is_word)) return true;
  const std::string text = " " + folded(expression) + " ";
  for (size_t at = text.find(name); at != std::string::npos; at = text.find(name, at + 1)) {
    if (!is_word(text[at - 1]) && !is_word(text[at + name.size()])) return true;
  }
  return false;
}

/// The generated columns that are made from those in `names`, directly or through others.
std::set<std::string> dependents_of(std::set<std::string> names, std::span<const Column> columns) {
  std::set<std::string> found;
  for (bool grew = true; std::exchange(grew, false);) {
    for (const Column& column : columns) {
      const auto is_used = [&](const std::string& name) {
        return may_use(column.expression, name);
      };
      if (!column.generated || std::ranges::none_of(names, is_used)) continue;
      grew = found.insert(folded(column.name)).second || grew;
    }
    names.insert(found.begin(), found.end());
  }
  return found;
}

}  // namespace

bool Difference::reaches(const rules::Rule& rule) const {
  if (names_no_columns(rule)) return !empty();
  const auto differs = [&](const std::string& name) { return columns.contains(folded(name)); };
  return std::ranges::any_of(rule.spec.reads ? *rule.spec.reads : rule.spec.columns, differs) ||
         std::ranges::any_of(columns, [&](const auto& name) { return is_in_key(rule, name); });
}

std::string Difference::advice_for(const rules::Rule& rule,
                                   std::span<const row::Column> all) const {
  constexpr size_t most_named = 12;
  const auto in_key = [&](const std::string& name) { return is_in_key(rule, name); };
  if (!names_no_columns(rule) || rule.spec.internal || std::ranges::any_of(columns, in_key)) {
    return "";
  }
  std::vector<std::string> others;
  for (const row::Column& column : all) {
    if (columns.contains(folded(column.name))) continue;
    if (others.size() < most_named) {
      others.push_back(fmt::format("\"{}\"", printable(column.name)));
    } else if (others.size() == most_named) {
      others.emplace_back("...");
    }
  }
  return fmt::format(
      "names no columns, so it reads them all: columns = [{}] would have spared this sweep",
      join(others, ", "));
}

/// One ALTER, in the servers' order: first all that names an old column, at once, so that two can
/// trade names, and then what is added or moved, clause by clause.
class Migration::Step {
 public:
  Step(std::vector<Place> old, const Alteration& alteration)
      : old_(std::move(old)), alteration_(alteration) {}

  bool run() {
    for (const Alteration::Clause& clause : alteration_.clauses) {
      if (clause.kind == Kind::add) continue;
      const bool exists = has(old_, folded(clause.column));
      if (exists ? !by_column_.emplace(folded(clause.column), &clause).second : !clause.optional) {
        return false;
      }
    }
    for (const Place& place : old_) carry(place);
    return std::ranges::all_of(alteration_.clauses, [&](const auto& one) { return put(one); }) &&
           finish();
  }

  std::vector<Place> places;
  Difference difference;

 private:
  static bool has(const std::vector<Place>& among, const std::string& name) {
    return std::ranges::count(among, name, &Place::name) > 0;
  }

  void carry(Place place) {
    const auto found = by_column_.find(place.name);
    const Alteration::Clause* clause = found == by_column_.end() ? nullptr : found->second;
    const std::string new_name = clause != nullptr ? clause->new_name : place.column.name;
    const bool is_dropped = clause != nullptr && clause->kind == Kind::drop;
    // Even a name's case shows in a result.
    if (is_dropped || new_name != place.column.name) {
      difference.columns.insert({place.name, folded(new_name)});
    }
    if (is_dropped) return;
    const bool is_keyed = std::ranges::count(alteration_.primary_key, folded(new_name), folded) > 0;
    const bool is_converted =
        alteration_.converts_text && (!place.origin || !place.origin->collation.empty());
    if (is_keyed || is_converted || (clause != nullptr && clause->kind == Kind::redefine)) {
      redefine(place, clause != nullptr ? clause->type : "");
    }
    place.column.name = new_name;
    place.name = folded(new_name);
    places.push_back(std::move(place));
  }

  void redefine(Place& place, const std::string& type) {
    // What the first of two redefinitions cut off, no definition shows.
    if (!place.origin || std::exchange(place.redefined, true))
      difference.columns.insert(place.name);
    const auto is_its_type = [&](const std::string& whole) {
      return whole.substr(0, whole.find_first_of("( ")) == type;
    };
    if (type.empty() || (place.origin && is_its_type(place.origin->type))) return;
    place.column.type = row::ColumnType::unknown;
    place.column.spelling = row::Spelling::plain;
  }

  bool put(const Alteration::Clause& clause) {
    const std::string name = folded(clause.new_name);
    Place place{{.name = clause.new_name, .type = row::ColumnType::unknown}, name};
    const auto present = std::ranges::find(places, name, &Place::name);
    if (clause.kind == Kind::add) {
      if (clause.optional && has(old_, name)) return !difference.columns.contains(name);
      if (present != places.end()) return false;
      difference.columns.insert(name);
    } else if (!clause.after || !by_column_.contains(folded(clause.column))) {
      return true;
    } else {
      place = std::move(*present);
      places.erase(present);
    }
    auto at = clause.after ? places.begin() : places.end();
    if (clause.after && !clause.after->empty()) {
      at = std::ranges::find(places, folded(*clause.after), &Place::name);
      if (at == places.end()) return false;
      ++at;
    }
    places.insert(at, std::move(place));
    return true;
  }

  bool finish() {
    std::set<std::string> names;
    for (Place& place : places) {
      if (difference.columns.contains(place.name)) place.origin.reset();
      names.insert(place.name);
    }
    difference.reordered = difference.columns.empty() &&
                           !std::ranges::equal(old_, places, {}, &Place::name, &Place::name);
    return names.size() == places.size() && !places.empty();
  }

  const std::vector<Place> old_;
  const Alteration& alteration_;
  std::map<std::string, const Alteration::Clause*> by_column_;
};

Migration::Migration(std::span<const Column> before) {
  for (const Column& column : before) {
    places_.push_back({row::describe_column(column.name, column.type, column.charset),
                       folded(column.name), column});
  }
}

std::optional<Difference> Migration::apply(const Alteration& alteration) {
  Step step(places_, alteration);
  if (!step.run()) return std::nullopt;
  places_ = std::move(step.places);
  named_.insert(step.difference.columns.begin(), step.difference.columns.end());
  return std::move(step.difference);
}

std::optional<Difference> Migration::conclude(std::span<const Column> after) const {
  const auto name_of = [](const Column& column) { return folded(column.name); };
  if (!std::ranges::equal(places_, after, {}, &Place::name, name_of)) return std::nullopt;
  Difference difference;
  for (size_t i = 0; i < after.size(); ++i) {
    const Place& place = places_[i];
    if (place.origin && !keeps_values(*place.origin, after[i]))
      difference.columns.insert(place.name);
  }
  std::set<std::string> sources = named_;
  sources.insert(difference.columns.begin(), difference.columns.end());
  difference.columns.merge(dependents_of(std::move(sources), after));
  return difference;
}

std::vector<row::Column> Migration::columns() const {
  std::vector<row::Column> all;
  all.reserve(places_.size());
  for (const Place& place : places_) all.push_back(place.column);
  return all;
}

}  // namespace lockstep::statements
