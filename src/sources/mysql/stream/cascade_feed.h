#pragma once

#include <deque>
#include <map>
#include <memory>

#include "sources/mysql/cascades/resolver.h"
#include "sources/mysql/stream/definitions.h"

namespace lockstep::stream {

/// The foreign keys of a catalog that can change the rules' rows.
cascades::Graph cascade_graph(const rules::RuleSet& rules, const Catalog& catalog);

/// One stream's part in following cascades. The live stream tells the resolver of every change of
/// the tables involved. Each stream takes the outcomes of its own causes, and holds its position
/// until it has them. It never waits.
class CascadeFeed : private WorkTarget {
 public:
  using Position = binlog::FilePosition;

  /// All of them outlive it.
  CascadeFeed(const rules::RuleSet& rules, cascades::Resolver& resolver, Definitions& definitions,
              Outbox& outbox);
  CascadeFeed(const CascadeFeed&) = delete;
  CascadeFeed& operator=(const CascadeFeed&) = delete;
  ~CascadeFeed() override;

  /// These two enclose each connection's events. What is still owed at the end is done without
  /// lookups.
  void start(const cascades::Server& server, const Position& from, bool is_live);
  void end();

  /// The definitions may be others from `at` on.
  void rebind(const Position& at);
  /// Null if the table has no part in any cascade.
  std::shared_ptr<cascades::Layout> layout_of(const mysql::TableName& name,
                                              const std::optional<row::Table>& columns) override;
  /// Wraps a table's handler, so as to notice rows that do not come to take().
  std::unique_ptr<binlog::TableHandler> watch(const mysql::TableName& name,
                                              std::unique_ptr<binlog::TableHandler> handler,
                                              const Position& at);

  void begin(const binlog::Transaction& transaction);
  void take(const std::shared_ptr<const cascades::Layout>& layout, const binlog::Rows& rows,
            bool is_cause, const Position& at, const change::Origin& origin, WorkTarget& target);
  /// Rows of a table, or of any, may have changed unseen.
  void doubt(const std::optional<mysql::TableName>& table, const Position& at);

  /// An XA transaction's events count from its commit. No name stands for a commit in one phase.
  void prepare(const binlog::Xid& xid);
  [[nodiscard]] bool may_have_work(const std::optional<binlog::Xid>& xid) const;
  void commit(const std::optional<binlog::Xid>& xid, const Position& at);
  void roll_back(const binlog::Xid& xid) { prepared_.erase(xid); }
  void forget_prepared() { prepared_.clear(); }

  /// Adds the outcomes that have come to the outbox. `admit` is called before that.
  void settle(const Position& at, const std::function<void()>& admit);
  [[nodiscard]] bool owes_work() const { return !owed_.empty() || unconfirmed_; }
  /// Whether bell() will be readable once settle() has work.
  [[nodiscard]] bool awaits_bell() const { return is_live_ && !owed_.empty(); }
  [[nodiscard]] int bell() const { return resolver_.bell(); }

 private:
  class Watcher;

  struct Owed {
    std::shared_ptr<const cascades::Event> cause;
    Outbox::Held place;
    TimePoint since;
    bool delivered = false;
    bool done = false;
  };
  /// Cascades that were followed by a graph whose tables were in doubt.
  struct Unconfirmed {
    std::shared_ptr<const cascades::Graph> graph;
    std::set<size_t> reached;
    Outbox::Held place;
  };
  struct XaEvents {
    std::vector<std::shared_ptr<cascades::Event>> events;
    size_t bytes = 0;
    /// What they were chosen by. Null if some are missing.
    std::shared_ptr<const cascades::Graph> graph;
  };

  // For rows that have waited for their definition.
  change::Batch& batch() override { return outbox_.batch(); }
  bool owe() override { return true; }
  void take_rows(const std::shared_ptr<const cascades::Layout>& layout, const binlog::Rows& rows,
                 bool is_cause) override;

  [[nodiscard]] bool is_in_doubt(const std::set<size_t>& tables) const;
  void follow_in_doubt(const std::shared_ptr<const cascades::Event>& cause, WorkTarget& target,
                       bool is_visible);
  void confirm(const std::function<void()>& admit);
  void hold_position();
  [[nodiscard]] bool keeps_journal() const { return is_live_ && looks_up_; }
  [[nodiscard]] bool has_room(const cascades::Event& event) const;
  void submit(std::shared_ptr<const cascades::Event> event);
  void pass_over(size_t table, bool is_cause, const Position& at);
  bool try_to_finish(Owed& owed, const std::function<void()>& admit);
  void follow_without_lookups(const std::shared_ptr<const cascades::Event>& cause,
                              const std::string& why,
                              const std::function<change::Batch&()>& output);

  const rules::RuleSet& rules_;
  cascades::Resolver& resolver_;
  const Definitions& definitions_;
  Outbox& outbox_;
  mysql::Identity server_;
  bool counts_ = false;
  bool is_live_ = false;  // And attached to the resolver.
  std::shared_ptr<const cascades::Graph> graph_;
  const Catalog* catalog_ = nullptr;  // That it was built from.
  Position rebound_at_;
  bool looks_up_ = false;

  // Of the transaction that is being read.
  uint64_t transaction_ = 0;
  uint64_t committed_at_ = 0;
  std::optional<XaEvents> current_xa_;
  bool taken_ = false;

  std::map<binlog::Xid, XaEvents> prepared_;
  std::deque<Owed> owed_;
  size_t owed_bytes_ = 0;
  std::optional<Unconfirmed> unconfirmed_;
};

}  // namespace lockstep::stream
