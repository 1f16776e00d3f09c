#include "first_run/keyspace/value_joins.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "first_run/keyspace/table_fit.h"
#include "first_run/keyspace/words.h"

namespace lockstep::first_run {
namespace {

constexpr size_t most_tables_a_query = 4;
constexpr size_t most_elements_read = 5;
constexpr size_t most_members_read = 200;

/// To the rows of `table` whose `column` equals `from` of the table before.
struct Step {
  std::string table;
  std::string column;
  std::string from;

  auto operator<=>(const Step&) const = default;
};
using Path = std::vector<Step>;

struct Relation {
  Path path;  // From the root.
  Stems names;
  bool is_neighbour = true;  // Otherwise only its name can suggest it.
};

std::optional<std::string> column_named(const std::vector<std::string>& columns,
                                        std::string_view name) {
  const std::string wanted = join(words_of(name), "");
  for (const std::string& column : columns) {
    if (join(words_of(column), "") == wanted) return column;
  }
  return std::nullopt;
}

size_t columns_in(const Json::Object& object, const std::vector<std::string>& columns) {
  size_t count = 0;
  for (size_t i = 0; i < std::min(object.size(), most_members_read); ++i) {
    count += column_named(columns, object[i].first) ? 1 : 0;
  }
  return count;
}

/// The first few elements of an array, or any other value itself.
std::span<const Json> elements_of(const Json& value) {
  const auto* array = value.get_if<Json::Array>();
  if (array == nullptr) return {&value, 1};
  return std::span(*array).first(std::min(array->size(), most_elements_read));
}

class JoinFinder {
 public:
  JoinFinder(const Outline& outline, std::string root)
      : outline_(outline), root_(std::move(root)) {}

  void read_value(const std::string& label, const Json& value) {
    const Relation* named = relation_named({}, label);
    if (named != nullptr) note(named->path, "");
    for (const Json& element : elements_of(value)) {
      if (const auto* object = element.get_if<Json::Object>()) {
        read_object({}, named, *object, "");
      } else if (named != nullptr) {
        use(named->path, "*", "");
      }
    }
  }

  /// One for each path that no other goes on from.
  [[nodiscard]] std::vector<GuessedJoin> joins() const {
    std::vector<GuessedJoin> found;
    for (auto used = uses_.begin(); used != uses_.end(); ++used) {
      const Path& path = used->first;
      const auto next = std::next(used);
      const bool goes_on = next != uses_.end() && next->first.size() > path.size() &&
                           std::equal(path.begin(), path.end(), next->first.begin());
      if (goes_on) continue;
      found.push_back({sql_for(path, [](std::string_view name) { return std::string(name); }),
                       sql_for(path, mysql::quote_identifier), path.back().table,
                       used->second.member});
    }
    return found;
  }

 private:
  struct Use {
    std::set<std::string> columns;
    std::string member;
  };

  [[nodiscard]] const std::string& table_at(const Path& path) const {
    return path.empty() ? root_ : path.back().table;
  }
  [[nodiscard]] const std::vector<std::string>& columns_at(const Path& path) const {
    return outline_.columns.at(table_at(path));
  }

  // A query names no table twice, so that it needs no aliases, and never goes back to the root.
  void add_relation(const Path& path, const Step& step, Stems names, bool is_neighbour,
                    std::vector<Relation>& relations) const {
    const bool is_new = std::ranges::count(path, step.table, &Step::table) == 0 &&
                        (path.empty() || step.table != root_);
    if (!is_new || path.size() == most_tables_a_query) return;
    if (step.table != table_at(path)) names.insert(stem_of(step.table));
    relations.push_back({path, std::move(names), is_neighbour});
    relations.back().path.push_back(step);
  }

  void add_parents(const Path& path, bool are_neighbours, std::vector<Relation>& relations) const {
    for (const Reference& link : outline_.references) {
      if (link.child != table_at(path) || link.parent.empty()) continue;
      std::vector<std::string> words = words_of(link.column);
      if (words.size() > 1) words.pop_back();
      add_relation(path, {link.parent, link.parent_column, link.column}, {stem_of(join(words, ""))},
                   are_neighbours, relations);
    }
  }

  // Parents, then children, then the children's other parents, as through a pivot table.
  const std::vector<Relation>& relations_at(const Path& path) {
    const auto [place, is_new] = relations_.try_emplace(path);
    std::vector<Relation>& relations = place->second;
    if (!is_new) return relations;
    add_parents(path, true, relations);
    std::vector<Relation> children;
    for (const Reference& link : outline_.references) {
      const bool is_any = link.parent.empty() && link.child != table_at(path) &&
                          std::ranges::count(columns_at(path), link.parent_column) > 0;
      if (link.parent != table_at(path) && !is_any) continue;
      const std::vector<std::string> ends = closing_stems(link.child);
      add_relation(path, {link.child, link.column, link.parent_column},
                   link.child == link.parent ? Stems{"children"} : Stems(ends.begin(), ends.end()),
                   !is_any, children);
    }
    std::vector<Relation> beyond;
    for (const Relation& child : children) add_parents(child.path, false, beyond);
    // In product_tag, the word "tag" rather means the table beyond it.
    for (Relation& child : children) {
      for (const Relation& far : beyond) {
        if (far.path.back().table != child.path.back().table) {
          child.names.erase(stem_of(far.path.back().table));
        }
      }
    }
    relations.insert(relations.end(), children.begin(), children.end());
    relations.insert(relations.end(), beyond.begin(), beyond.end());
    return relations;
  }

  const Relation* relation_named(const Path& path, std::string_view name) {
    const std::string stem = stem_of(name);
    for (const Relation& relation : relations_at(path)) {
      if (relation.names.contains(stem)) return &relation;
    }
    return nullptr;
  }

  /// The one neighbour that scores highest, if that is above `least`.
  template <typename Score>
  const Relation* best_neighbour(const Path& path, size_t least, const Score& score) {
    const Relation* best = nullptr;
    for (const Relation& relation : relations_at(path)) {
      const size_t points = relation.is_neighbour ? score(columns_at(relation.path)) : 0;
      if (points == least) best = nullptr;
      if (points <= least) continue;
      best = &relation;
      least = points;
    }
    return best;
  }

  // An object that no name explains is a neighbour's row if that fits better. Else it only wraps.
  void read_object(const Path& from, const Relation* relation, const Json::Object& object,
                   const std::string& place) {
    if (relation == nullptr) {
      const auto score = [&](const auto& columns) { return columns_in(object, columns); };
      const bool is_own_row = from.empty() && place.empty() && score(columns_at(from)) > 1;
      const size_t least = std::max(score(columns_at(from)), object.size() / 2);
      if (!is_own_row) relation = best_neighbour(from, least, score);
    }
    const Path& path = relation != nullptr ? relation->path : from;
    for (size_t i = 0; i < std::min(object.size(), most_members_read); ++i) {
      const auto& [name, value] = object[i];
      read_member(path, name, value, place.empty() ? name : fmt::format("{}.{}", place, name));
    }
  }

  void read_member(const Path& path, const std::string& name, const Json& value,
                   const std::string& place) {
    if (const auto column = column_named(columns_at(path), name)) return use(path, *column, place);
    const Relation* named = relation_named(path, name);
    if (named != nullptr) note(named->path, place);
    for (const Json& element : elements_of(value)) {
      if (const auto* object = element.get_if<Json::Object>()) {
        read_object(path, named, *object, place);
      } else if (named == nullptr) {
        read_scalar(path, name, place);
      } else if (element != Json()) {
        use(named->path, "*", place);
      }
    }
  }

  // Such as category_name, total_orders, or the qty of an order's items.
  void read_scalar(const Path& path, const std::string& name, const std::string& place) {
    const std::vector<std::string> words = words_of(name);
    for (size_t cut = 1; cut < words.size(); ++cut) {
      const std::string head = join(std::span(words).first(cut), "_");
      const std::string tail = join(std::span(words).subspan(cut), "_");
      if (const Relation* owner = relation_named(path, head)) {
        return use(owner->path, column_named(columns_at(owner->path), tail).value_or("*"), place);
      }
      if (const Relation* owner = relation_named(path, tail)) return use(owner->path, "*", place);
    }
    const auto has_it = [&](const auto& columns) { return column_named(columns, name) ? 1U : 0U; };
    if (const Relation* owner = best_neighbour(path, 0, has_it)) {
      return use(owner->path, column_named(columns_at(owner->path), name).value_or("*"), place);
    }
    use(path, "*", place);  // It may be computed from any of them.
  }

  void note(const Path& path, const std::string& place) {
    uses_.try_emplace(path, Use{.member = place});
  }

  void use(const Path& path, const std::string& column, const std::string& place) {
    if (path.empty()) return;
    note(path, place);
    uses_[path].columns.insert(column);
  }

  // A soft delete changes the value, though no sample shows its column.
  [[nodiscard]] std::set<std::string> selected_at(const Path& path, bool is_last) const {
    const auto used = uses_.find(path);
    std::set<std::string> columns;
    if (used != uses_.end()) columns = used->second.columns;
    if (columns.contains("*") || (columns.empty() && is_last)) return {"*"};
    for (const char* mark : {"deleted_at", "is_deleted", "deleted"}) {
      if (const auto column = column_named(columns_at(path), mark)) columns.insert(*column);
    }
    return columns;
  }

  template <typename Spell>
  [[nodiscard]] std::string sql_for(const Path& path, const Spell& spell) const {
    const auto column_of = [&](const Step& step, const std::string& column) {
      return (path.size() > 1 ? spell(step.table) + "." : "") +
             (column == "*" ? column : spell(column));
    };
    std::vector<std::string> selected;
    std::string from = spell(path[0].table);
    Path so_far;
    for (const Step& step : path) {
      if (!so_far.empty()) {
        from += fmt::format(" LEFT JOIN {} ON {} = {}", spell(step.table),
                            column_of(step, step.column), column_of(so_far.back(), step.from));
      }
      so_far.push_back(step);
      for (const std::string& column : selected_at(so_far, so_far.size() == path.size())) {
        selected.push_back(column_of(step, column));
      }
    }
    return fmt::format("SELECT {} FROM {} WHERE {} = {}", join(selected, ", "), from,
                       column_of(path[0], path[0].column), placeholder(path[0].from));
  }

  const Outline& outline_;
  std::string root_;
  std::map<Path, std::vector<Relation>> relations_;
  std::map<Path, Use> uses_;
};

void add_scores(const Outline& outline, const Json& value, std::map<std::string, size_t>& scores) {
  for (const Json& element : elements_of(value)) {
    const auto* object = element.get_if<Json::Object>();
    if (object == nullptr) continue;
    bool is_row = false;
    for (const auto& [table, columns] : outline.columns) {
      const size_t count = columns_in(*object, columns);
      if (count < 2 || 2 * count <= object->size()) continue;
      scores[table] += count;
      is_row = true;
    }
    for (size_t i = 0; !is_row && i < std::min(object->size(), most_members_read); ++i) {
      if ((*object)[i].second.get_if<Json::Array>())
        add_scores(outline, (*object)[i].second, scores);
    }
  }
}

}  // namespace

std::vector<GuessedJoin> guess_joins(const Outline& outline, const std::string& root,
                                     const std::string& label, std::span<const Json> values) {
  if (!outline.columns.contains(root)) return {};
  JoinFinder finder(outline, root);
  for (const Json& value : values) finder.read_value(label, value);
  return finder.joins();
}

std::optional<std::string> guess_table(const Outline& outline, std::span<const Json> values) {
  std::map<std::string, size_t> scores;
  for (const Json& value : values) add_scores(outline, value, scores);
  const auto points = &std::pair<const std::string, size_t>::second;
  const auto best = std::ranges::max_element(scores, {}, points);
  if (best == scores.end() || std::ranges::count(scores, best->second, points) > 1) {
    return std::nullopt;
  }
  return best->first;
}

}  // namespace lockstep::first_run
