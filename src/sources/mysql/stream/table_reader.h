#pragma once

#include <optional>
#include <string>
#include <vector>

#include "change/source.h"
#include "sources/mysql/binlog/handler.h"
#include "sources/mysql/cascades/logic/event.h"
#include "sources/mysql/stream/catalog.h"

namespace lockstep::stream {

/// Where the work of the transaction that is being read goes.
class WorkTarget {
 public:
  virtual ~WorkTarget() = default;
  /// A batch with room for one more row's work. It may wait for the transaction to be visible.
  virtual change::Batch& batch() = 0;
  /// Says that work of this transaction will follow later, and waits for it to be visible. False if
  /// that cannot be, as the transaction is only being prepared.
  virtual bool owe() { return false; }

  /// Null unless it can follow this table's cascades, which otherwise sweep.
  virtual std::shared_ptr<cascades::Layout> layout_of(const mysql::TableName& /*name*/,
                                                      const std::optional<row::Table>& /*table*/) {
    return nullptr;
  }
  /// Takes every event of a table that has a layout. A cause is one that may have cascaded.
  virtual void take_rows(const std::shared_ptr<const cascades::Layout>& /*layout*/,
                         const binlog::Rows& /*rows*/, bool /*is_cause*/) {}
  /// Says that the keys of batch() from `first_key` on come from a row of `table`.
  virtual void attribute(size_t /*first_key*/,
                         const std::shared_ptr<const std::string>& /*table*/) {}
};

/// Turns the rows of one table into keys and sweep requests. No I/O, and no allocation for a row
/// that cannot cascade.
class TableReader : public binlog::TableHandler {
 public:
  /// `table` and `why_not` come from binlog::match_columns(). It copies what it needs
  /// of `catalog`.
  TableReader(const rules::RuleSet& rules, const Catalog& catalog, const mysql::TableName& name,
              std::optional<row::Table> table, std::string_view why_not, WorkTarget& target);

  void on_rows(const binlog::Rows& rows) override;

 private:
  /// A column whose change means more than the row's own keys.
  struct WatchedColumn {
    std::optional<size_t> position;  // Unset if it is unknown, so that every update counts.
    bool generated = false;
    RuleList rules;  // Those that it cascades to.
  };

  void read(const binlog::Rows& rows);
  void read_update(bool cascades);
  void add_keys(std::span<const row::Cell> before, std::span<const row::Cell> after);
  void sweep_unreadable(const binlog::Rows& rows);
  [[nodiscard]] bool may_have_changed(const WatchedColumn& column) const;
  void cascade_to(const RuleList& rules);

  WorkTarget& target_;
  std::shared_ptr<const std::string> name_;
  std::optional<row::Table> table_;
  RuleList own_rules_;
  std::optional<rules::BoundTable> bound_;
  RuleList on_delete_;
  std::vector<WatchedColumn> referenced_;
  std::optional<WatchedColumn> row_end_;  // Its change is a delete.
  std::string missing_reason_;
  std::string cascade_reason_;
  std::shared_ptr<const cascades::Layout> layout_;
  bool is_cause_ = false;
  binlog::RowReader reader_;
};

}  // namespace lockstep::stream
