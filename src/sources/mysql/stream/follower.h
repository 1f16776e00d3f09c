#pragma once

#include <optional>
#include <stop_token>

#include "base/retry.h"
#include "sources/mysql/client/dump_stream.h"
#include "sources/mysql/stream/change_reader.h"
#include "sources/mysql/stream/primary.h"

namespace lockstep::stream {

/// One call of Source::follow() or replay(): it opens one stream after another, on whichever server
/// is the primary, each where the last one ended.
class Follower {
 public:
  enum class Until { stopped, present };

  /// `replicas` may be null.
  Follower(const rules::RuleSet& rules, Primary& primary, ReplicaWatcher* replicas,
           const change::Position& from, const change::Sink& sink, std::stop_token stop);

  void run(Until until);

 private:
  struct Session;

  void attempt(Until until);
  position::Failover::Start locate(Session& session);
  position::Failover::Inspected inspect(Session& session, const std::string& former);
  void stream(Session& session, bool by_gtid, const std::optional<binlog::FilePosition>& end);
  void check_primary(Session& session);

  const rules::RuleSet& rules_;
  Primary& primary_;
  std::stop_token stop_;
  Retry outage_{"MySQL"};
  position::Failover failover_;
  std::optional<Catalog> catalog_;
  PreparedXa xa_;
  Outbox outbox_;
};

/// The present, as a barrier gives it, at an offset where a stream can start.
position::Bookmark bookmark_present(mysql::Barrier& barrier, const std::string& server);

}  // namespace lockstep::stream
