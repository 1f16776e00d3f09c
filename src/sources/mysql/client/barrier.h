#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/time.h"
#include "sources/mysql/binlog/handler.h"
#include "sources/mysql/client/connection.h"

namespace lockstep::mysql {

/// A point in the binlog before which everything is visible.
struct VisiblePoint {
  binlog::FilePosition at;
  binlog::GtidSet gtids;  ///< All of them visible too.
};

/// Tells when a transaction in the binlog can be read. An event can arrive before that, and a key
/// deleted then would be refilled with the old row. It keeps the server's last answer, so a stream
/// that is behind rarely asks.
class Barrier {
 public:
  /// `connection` leads to the server that wrote the binlog, and outlives this. `while_waiting` is
  /// called before each pause, and may throw to give up.
  explicit Barrier(Connection& connection, std::function<void()> while_waiting = [] {});

  /// Whether the last answer covers the transaction that has an event which ends at `event_end`.
  /// One without a GTID on MySQL cannot be tested, and counts as covered.
  [[nodiscard]] bool covers(const std::optional<binlog::Gtid>& gtid,
                            const binlog::FilePosition& event_end) const;

  /// Asks until covers() holds.
  void wait_for(const std::optional<binlog::Gtid>& gtid, const binlog::FilePosition& event_end);

  /// The further test that an XA COMMIT needs once it is covered. It also fails if the name has
  /// been prepared again.
  [[nodiscard]] bool is_xa_committed(const binlog::Xid& xid, Duration patience);

  /// Waits until all that is logged now is visible, and returns that point.
  VisiblePoint wait_for_present();

  /// When the last answer arrived.
  [[nodiscard]] TimePoint answered_at() const { return answered_at_; }

 private:
  void wait_until(const std::function<bool()>& done);
  void ask();
  bool has_settled(const binlog::FilePosition& snapshot);
  void wait_for_owned_gtids();

  Connection& connection_;
  Flavor flavor_;
  std::function<void()> while_waiting_;
  binlog::GtidSet executed_;       // MySQL's answer.
  binlog::FilePosition snapshot_;  // MariaDB's.
  TimePoint answered_at_;
};

}  // namespace lockstep::mysql
