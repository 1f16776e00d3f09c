#include "sources/mysql/stream/migrations.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "rules/filter.h"

namespace lockstep::stream {
namespace {

using mysql::ForeignKey;
using mysql::TableName;
using rules::folded;
using statements::Alteration;

// The catalog's foreign keys may be from before the ALTER or after it, so their names must hold.
bool unnames_a_link(const Alteration& alteration, const TableName& table,
                    const std::vector<ForeignKey>& own, const Catalog& catalog) {
  std::set<std::string> linked;
  const auto add = [&](const std::vector<std::string>& names) {
    std::ranges::transform(names, std::inserter(linked, linked.end()), folded);
  };
  for (const ForeignKey& key : own) add(key.columns);
  for (const TableName& child : catalog.children_of(table)) {
    for (const ForeignKey& key : catalog.entry(child).foreign_keys) {
      if (key.parent == table) add(key.parent_columns);
    }
  }
  return std::ranges::any_of(alteration.clauses, [&](const Alteration::Clause& clause) {
    return (clause.kind == Alteration::Clause::Kind::drop || clause.new_name != clause.column) &&
           (linked.contains(folded(clause.column)) || linked.contains(folded(clause.new_name)));
  });
}

}  // namespace

void Migrations::start(const TableName& table, const Catalog::Entry& before) {
  // A system-versioned table's rows have hidden columns, and history that an ALTER rewrites.
  if (before.columns.empty() || !before.row_end.empty()) return;
  open_.try_emplace(table, Open{.migration = statements::Migration(before.definitions),
                                .foreign_keys = before.foreign_keys});
}

std::optional<statements::Difference> Migrations::alter(const TableName& table,
                                                        const Alteration& alteration,
                                                        const Catalog& catalog, bool rows_wait) {
  if (!follows(table)) return std::nullopt;
  Open& open = open_.at(table);
  for (const std::string& name : alteration.dropped_constraints) {
    const auto is_it = [&](const ForeignKey& key) { return folded(key.name) == folded(name); };
    const bool was_known = std::erase_if(open.foreign_keys, is_it) > 0;
    if (was_known ? rows_wait : open.has_other_keys) return std::nullopt;
  }
  if (unnames_a_link(alteration, table, open.foreign_keys, catalog)) return std::nullopt;
  if (!alteration.is_harmless() && ++open.alterations > max_alterations) return std::nullopt;
  open.has_other_keys = open.has_other_keys || alteration.may_add_cascade;
  return open.migration.apply(alteration);
}

void Migrations::abandon() {
  for (const auto& [table, open] : std::exchange(open_, {})) {
    if (open.alterations > 0) abandoned_.insert(table);
  }
}

void Migrations::note_rows(const Catalog& catalog) {
  for (auto& [table, open] : open_) {
    const std::vector<ForeignKey>& shown = catalog.entry(table).foreign_keys;
    const auto is_lost = [&](const ForeignKey& key) { return std::ranges::count(shown, key) == 0; };
    if (std::erase_if(open.foreign_keys, is_lost) > 0) open.has_other_keys = true;
  }
}

bool Migrations::owes_work() const {
  return !abandoned_.empty() ||
         std::ranges::any_of(open_, [](const auto& item) { return item.second.alterations > 0; });
}

std::vector<Migrations::Conclusion> Migrations::conclude(
    const Catalog& catalog, const std::string& server, const binlog::FilePosition& at,
    const std::function<bool(const TableName&)>& is_in_doubt) {
  std::vector<Conclusion> ended;
  for (const TableName& table : std::exchange(abandoned_, {})) ended.push_back({table});
  for (const auto& [table, open] : open_) {
    if (is_in_doubt(table)) continue;
    const Catalog::Entry& after = catalog.entry(table);
    if (after.columns.empty() || after.server != server) {
      ended.push_back({table});
      if (open.alterations == 0) ended.back().difference.emplace();
    } else if (!precedes(at, after.read_at)) {
      ended.push_back({table, open.migration.conclude(after.definitions), after.columns});
    }
  }
  for (const Conclusion& conclusion : ended) open_.erase(conclusion.table);
  return ended;
}

}  // namespace lockstep::stream
