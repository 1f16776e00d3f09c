#include "sources/mysql/cascades/logic/event.h"

#include <utility>

#include "base/errors.h"
#include "row/column_text.h"
#include "rules/filter.h"

namespace lockstep::cascades {
namespace {

using binlog::Change;
using row::Cell;
using Cells = std::span<const Cell>;

Value read_value(const Field& field, const row::Column& column, const Cell& cell) {
  if (cell.state == Cell::State::null) return {Value::State::null};
  if (cell.state == Cell::State::absent || field.form == Field::Form::none) return {};
  Value value{Value::State::text};
  if (!field.path) {
    const bool is_known =
        cell.state == Cell::State::value && row::append_text(column, cell, value.text);
    return is_known ? value : Value();
  }
  const row::JsonResult result = row::append_json(column, cell, {*field.path}, value.text);
  if (result == row::JsonResult::found) return value;
  return {result == row::JsonResult::missing ? Value::State::null : Value::State::unknown};
}

Image read_image(const Layout& layout, Cells cells) {
  const std::vector<Field>& fields = layout.definition().fields;
  Image image(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    if (const std::optional<size_t> at = layout.positions[i]) {
      image[i] = read_value(fields[i], layout.logged->columns[*at], cells[*at]);
    }
  }
  return image;
}

// An update's second image may leave out what the statement did not set.
bool may_differ(std::optional<size_t> at, bool generated, Cells before, Cells after) {
  if (!at) return true;
  if (after[*at].state == Cell::State::absent) return generated;
  return before[*at].state != after[*at].state || before[*at].bytes != after[*at].bytes;
}

RowChange read_change(const Layout& layout, Cells before, Cells after) {
  RowChange change;
  if (!before.empty()) change.before = read_image(layout, before);
  if (!after.empty()) change.after = read_image(layout, after);
  if (!change.before || !change.after) return change;
  const std::vector<Field>& fields = layout.definition().fields;
  for (size_t i = 0; i < fields.size(); ++i) {
    change.changed.push_back(may_differ(layout.positions[i], fields[i].generated, before, after));
    if (!change.changed[i]) (*change.after)[i] = (*change.before)[i];
  }
  return change;
}

}  // namespace

std::optional<size_t> find_column(std::span<const row::Column> columns, std::string_view name) {
  const std::string wanted = rules::folded(name);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (rules::folded(columns[i].name) == wanted) return i;
  }
  return std::nullopt;
}

Layout::Layout(std::shared_ptr<const Graph> whole, size_t index, std::optional<row::Table> columns)
    : graph(std::move(whole)),
      table(index),
      logged(std::move(columns)),
      after_delete(graph->reach(table, /*is_delete=*/true)),
      after_update(graph->reach(table, /*is_delete=*/false)) {
  for (const Field& field : definition().fields) {
    positions.push_back(logged ? find_column(logged->columns, field.column) : std::nullopt);
  }
}

Event::Event(std::shared_ptr<const Layout> layout, const binlog::Rows& rows)
    : layout_(std::move(layout)), rows_(rows) {}

bool Event::may_delete() const {
  return rows_.change() == Change::remove ||
         (rows_.change() == Change::update && layout_->is_versioned);
}

Graph::Reach Event::reach() const {
  Graph::Reach found = may_delete() ? layout_->after_delete : Graph::Reach();
  if (rows_.change() == Change::update) {
    const Graph::Reach& more = layout_->after_update;
    found.tables.insert(more.tables.begin(), more.tables.end());
    found.updated.insert(more.updated.begin(), more.updated.end());
  }
  found.needs_lookup = needs_lookup();
  return found;
}

bool Event::needs_lookup() const {
  return (may_delete() && layout_->after_delete.needs_lookup) ||
         (rows_.change() == Change::update && layout_->after_update.needs_lookup);
}

void Event::read(const std::function<void(const RowChange&)>& take) const {
  const Layout& layout = *layout_;
  if (!layout.logged) return read_unknown(take);
  const binlog::Rows rows = rows_.view();
  try {
    binlog::RowReader reader;
    for (reader.start(*layout.logged, rows); reader.next();) {
      const RowChange change = read_change(layout, reader.before(), reader.after());
      take(change);
      if (rows.change == Change::update && layout.is_versioned &&
          may_differ(layout.row_end, /*generated=*/false, reader.before(), reader.after())) {
        take({.before = change.before});
      }
    }
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::corrupt) throw;
    read_unknown(take);
  }
}

void Event::read_unknown(const std::function<void(const RowChange&)>& take) const {
  const Image unknown(layout_->definition().fields.size());
  if (may_delete()) take({.before = unknown});
  if (rows_.change() == Change::insert) take({.after = unknown});
  if (rows_.change() == Change::update) take({unknown, unknown, std::vector(unknown.size(), true)});
}

}  // namespace lockstep::cascades
