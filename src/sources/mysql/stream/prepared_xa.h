#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>

#include "change/source.h"
#include "sources/mysql/binlog/handler.h"

namespace lockstep::stream {

/// The work of XA transactions, whose rows are logged at PREPARE but become visible at COMMIT.
class PreparedXa {
 public:
  static constexpr size_t max_key_bytes = size_t{4} << 20;
  static constexpr size_t max_transactions = 10'000;

  /// Where the work of the XA transaction that is being read goes.
  change::Batch& current() { return current_; }
  /// Trades the current keys for a sweep of their rules, if all keys together are past the bound.
  void bound_current();
  change::Batch take_current();

  /// Keeps the current work until take(). Past the bound, another transaction is forgotten.
  void prepare(const binlog::Xid& xid);
  /// False only if it is known to have touched no rule.
  [[nodiscard]] bool may_have_work(const binlog::Xid& xid) const;
  /// Nothing if its PREPARE was not seen, or was forgotten.
  std::optional<change::Batch> take(const binlog::Xid& xid);

  /// Those whose COMMIT is logged, but which MariaDB still lists as prepared.
  std::set<binlog::Xid>& stalled() { return stalled_; }

 private:
  change::Batch current_;
  std::map<binlog::Xid, change::Batch> prepared_;
  std::set<binlog::Xid> stalled_;
  size_t prepared_bytes_ = 0;
};

}  // namespace lockstep::stream
