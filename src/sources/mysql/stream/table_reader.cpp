#include "sources/mysql/stream/table_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "change/batch_builder.h"

namespace lockstep::stream {
namespace {

using binlog::Change;
using row::Cell;
using rules::SweepCause;

template <typename Column>
std::optional<size_t> position_of(std::string_view lower_name, const std::vector<Column>& columns) {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (ascii_lower(columns[i].name) == lower_name) return i;
  }
  return std::nullopt;
}

std::optional<size_t> find_row_end(const Catalog::Entry& entry, const row::Table& table) {
  if (const auto named = position_of(entry.row_end, table.columns)) return named;
  const size_t hidden = entry.columns.size() + 1;
  if (hidden < table.columns.size() && table.columns[hidden].name.empty()) return hidden;
  return std::nullopt;
}

}  // namespace

TableReader::TableReader(const rules::RuleSet& rules, const Catalog& catalog,
                         const mysql::TableName& name, std::optional<row::Table> table,
                         std::string_view why_not, WorkTarget& target)
    : target_(target),
      name_(std::make_shared<const std::string>(name.text())),
      table_(std::move(table)),
      own_rules_(rules.rules_for(name.schema, name.table)),
      missing_reason_(
          table_ ? fmt::format("a row of {} lacks a column that a key needs", name.text())
                 : fmt::format("rows of {} do not fit its columns: {}", name.text(), why_not)),
      cascade_reason_(fmt::format("a change of {} cascades", name.text())) {
  const Catalog::Entry& entry = catalog.entry(name);
  const std::vector<rules::ColumnFacts>& facts = entry.facts;
  if (table_ && !own_rules_.empty()) bound_.emplace(rules, *table_, facts);
  CascadeRules reached = catalog.cascade_rules(name);
  on_delete_ = std::move(reached.on_delete);
  for (auto& [column, children] : reached.on_update) {
    const std::optional<size_t> fact = position_of(column, facts);
    referenced_.push_back({table_ ? position_of(column, table_->columns) : std::nullopt,
                           !fact || facts[*fact].generated, std::move(children)});
  }
  if (!entry.row_end.empty()) row_end_ = {table_ ? find_row_end(entry, *table_) : std::nullopt};
  if (std::shared_ptr<cascades::Layout> layout = target.layout_of(name, table_)) {
    layout->is_versioned = row_end_.has_value();
    if (row_end_) layout->row_end = row_end_->position;
    layout_ = std::move(layout);
  }
}

void TableReader::on_rows(const binlog::Rows& rows) {
  is_cause_ = false;
  read(rows);
  if (layout_) target_.take_rows(layout_, rows, is_cause_);
}

void TableReader::read(const binlog::Rows& rows) {
  if (rows.foreign_key_checks && rows.change == Change::remove) cascade_to(on_delete_);
  if (!table_) return sweep_unreadable(rows);
  const bool watched = rows.change == Change::update && (!referenced_.empty() || row_end_);
  if (!bound_ && !watched) return;
  reader_.start(*table_, rows);
  while (reader_.next()) {
    add_keys(reader_.before(), reader_.after());
    if (watched) read_update(rows.foreign_key_checks);
  }
}

void TableReader::sweep_unreadable(const binlog::Rows& rows) {
  if (!own_rules_.empty()) {
    change::request_sweep(target_.batch(), SweepCause::missing_columns, own_rules_,
                          missing_reason_);
  }
  if (!rows.foreign_key_checks || rows.change != Change::update) return;
  for (const WatchedColumn& column : referenced_) cascade_to(column.rules);
  if (row_end_) cascade_to(on_delete_);
}

void TableReader::add_keys(std::span<const Cell> before, std::span<const Cell> after) {
  if (!bound_) return;
  change::Batch& batch = target_.batch();
  ++batch.rows;
  const size_t first_key = batch.keys.size();
  const auto incomplete = bound_->add_keys(before, after, batch.keys);
  target_.attribute(first_key, name_);
  if (!incomplete.empty()) {
    change::request_sweep(batch, SweepCause::missing_columns, incomplete, missing_reason_);
  }
}

void TableReader::read_update(bool cascades) {
  if (row_end_ && may_have_changed(*row_end_)) {
    add_keys(reader_.before(), {});
    if (cascades) cascade_to(on_delete_);
  }
  if (!cascades) return;
  for (const WatchedColumn& column : referenced_) {
    if (may_have_changed(column)) cascade_to(column.rules);
  }
}

bool TableReader::may_have_changed(const WatchedColumn& column) const {
  if (!column.position) return true;
  const Cell& before = reader_.before()[*column.position];
  const Cell& after = reader_.after()[*column.position];
  if (after.state == Cell::State::absent) return column.generated;
  return before.state != after.state ||
         (after.state != Cell::State::null && before.bytes != after.bytes);
}

void TableReader::cascade_to(const RuleList& rules) {
  if (rules.empty()) return;
  is_cause_ = true;
  if (!layout_) change::request_sweep(target_.batch(), SweepCause::cascade, rules, cascade_reason_);
}

}  // namespace lockstep::stream
