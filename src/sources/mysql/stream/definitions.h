#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sources/mysql/stream/outbox.h"
#include "sources/mysql/stream/shared_catalog.h"
#include "sources/mysql/stream/table_reader.h"

namespace lockstep::stream {

/// The table definitions that one stream reads by, and the work that waits for them. The rows of a
/// table in doubt are kept until it has been read, or past a bound are left to a sweep then. While
/// foreign keys are in doubt, changes that could cascade are noted too. All other tables go on.
class Definitions {
 public:
  static constexpr size_t max_waiting_bytes = size_t{4} << 20;

  Definitions(const rules::RuleSet& rules, SharedCatalog& shared);

  [[nodiscard]] const Catalog& catalog() const { return *view_.catalog; }
  /// Whether a table is followed, or may turn out to be.
  [[nodiscard]] bool may_follow(const mysql::TableName& name) const;

  // After each of these five, tables must be bound again.
  void doubt(const std::vector<mysql::TableName>& tables, bool may_link,
             const binlog::FilePosition& at);
  void doubt_all();
  void move_to(const std::string& server);
  /// Doubts a table that does not fit its definition, as after DDL that skipped the binlog, and
  /// says so.
  bool check(const row::Table& logged, const binlog::FilePosition& at);
  /// Takes up the latest reading, and adds the work that it makes known. All of that is visible.
  void settle(Outbox& outbox);

  /// Null if its rows mean nothing.
  std::unique_ptr<binlog::TableHandler> handler_for(const row::Table& logged, WorkTarget& target);

  /// Makes up for earlier rows that are read by the definition which follows this DDL.
  void on_changed(const mysql::TableName& table, const binlog::FilePosition& at,
                  std::string_view reason, WorkTarget& target);

  /// Whether settle() has anything to do.
  [[nodiscard]] bool has_news() const { return in_doubt_ && shared_.version() != view_.version; }
  void await_news(Duration patience, const std::stop_token& stop);
  [[nodiscard]] bool owes_work() const { return !waiting_.empty() || !noted_.empty(); }
  /// Whether another table has begun to wait since the last call.
  bool take_new_wait() { return std::exchange(new_wait_, false); }
  /// Whether a later reading was taken up since the last call.
  bool take_renewed() { return std::exchange(renewed_, false); }

 private:
  class Keeper;
  class Noter;

  struct KeptRows {
    std::shared_ptr<const row::Table> logged;
    binlog::Rows rows;  // Its views are set again before use.
    std::string before_columns;
    std::string after_columns;
    std::string images;
  };
  struct Waiting {
    std::vector<KeptRows> events;
    size_t bytes = 0;
    bool sweeps_own = false;
    bool sweeps_children = false;
  };
  /// A table that has had changes, and the cascades that were known at the first of each kind.
  struct Noted {
    std::optional<RuleList> on_delete;
    std::optional<std::map<std::string, RuleList>> on_update;
  };

  void renew();
  [[nodiscard]] bool is_in_doubt(const mysql::TableName& name) const;
  Waiting& waiting_for(const mysql::TableName& name);
  void keep(const std::shared_ptr<const row::Table>& logged, const binlog::Rows& rows);
  void note(const mysql::TableName& name, binlog::Change change);
  void release(const mysql::TableName& name, Waiting& waiting, WorkTarget& target);
  void sweep_new_cascades(const mysql::TableName& name, const Noted& noted, WorkTarget& target);
  void sweep_for_xa(WorkTarget& target) const;
  void sweep_children(const mysql::TableName& name, std::string_view reason, WorkTarget& target);

  const rules::RuleSet& rules_;
  SharedCatalog& shared_;
  SharedCatalog::View view_;
  bool in_doubt_ = false;
  bool links_in_doubt_ = false;
  bool has_read_rows_ = true;  // Since the stream was last known to be level with its catalog.
  bool new_wait_ = false;
  bool renewed_ = false;
  std::map<mysql::TableName, Waiting> waiting_;
  size_t waiting_bytes_ = 0;
  std::map<mysql::TableName, Noted> noted_;
};

}  // namespace lockstep::stream
