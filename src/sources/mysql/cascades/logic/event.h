#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/time.h"
#include "change/origin.h"
#include "sources/mysql/binlog/handler.h"
#include "sources/mysql/cascades/logic/graph.h"

namespace lockstep::cascades {

std::optional<size_t> find_column(std::span<const row::Column> columns, std::string_view name);

/// When something took effect.
struct Stamp {
  binlog::FilePosition at;  ///< Past the start of its transaction, and not past the end.
  /// Set where the barrier can pass `at` too early, as for MariaDB's XA COMMIT.
  TimePoint visible_by = TimePoint::min();
  uint64_t transaction = 0;  ///< Of rows: how many the stream had begun by then.
};

/// Where a snapshot lies in the binlog. It holds all up to `lower`, and nothing past `upper`.
struct Bracket {
  binlog::FilePosition lower;
  binlog::FilePosition upper;
  TimePoint opened_at;  ///< At the earliest.
  /// It may yet lack this many of the last transactions up to `lower`, if they have no GTIDs.
  uint64_t committing = 0;

  [[nodiscard]] bool holds(const Stamp& stamp) const {
    return !precedes(lower, stamp.at) && stamp.visible_by < opened_at;
  }
  [[nodiscard]] bool lacks(const Stamp& stamp) const { return precedes(upper, stamp.at); }
};

/// One changed row.
struct RowChange {
  std::optional<Image> before;
  std::optional<Image> after;
  std::vector<bool> changed;  ///< Of an update: whether each field may differ.
};

/// Where the fields of one table of a graph lie in its logged rows.
struct Layout {
  /// `columns` comes from binlog::match_columns(). Without it, nothing is known of any row.
  Layout(std::shared_ptr<const Graph> whole, size_t index, std::optional<row::Table> columns);

  [[nodiscard]] const Table& definition() const { return graph->tables[table]; }

  std::shared_ptr<const Graph> graph;
  size_t table;
  std::optional<row::Table> logged;
  std::vector<std::optional<size_t>> positions;  ///< By field.
  bool is_versioned = false;                     ///< An update of `row_end` is a delete.
  std::optional<size_t> row_end;                 ///< If it is known.
  Graph::Reach after_delete;
  Graph::Reach after_update;
};

/// A copy of a rows event. Its rows are decoded only if a cascade comes to need them.
class Event {
 public:
  Event(std::shared_ptr<const Layout> layout, const binlog::Rows& rows);

  [[nodiscard]] const Layout& layout() const { return *layout_; }
  [[nodiscard]] Graph::Reach reach() const;
  [[nodiscard]] bool needs_lookup() const;
  [[nodiscard]] size_t bytes() const { return (2 * sizeof(Event)) + rows_.view().images.size(); }

  /// Rows that cannot be read count as one of which nothing is known.
  void read(const std::function<void(const RowChange&)>& take) const;

  Stamp stamp;
  /// Set for a cause, which is an event that may have cascaded. All streams give it the same.
  std::string id;
  change::Origin origin;  ///< Of a cause, if it is known.

 private:
  [[nodiscard]] bool may_delete() const;
  void read_unknown(const std::function<void(const RowChange&)>& take) const;

  std::shared_ptr<const Layout> layout_;
  binlog::RowsCopy rows_;
};

using Events = std::vector<std::shared_ptr<const Event>>;

}  // namespace lockstep::cascades
