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
           const change::Sink& sink, std::stop_token stop);

  void run(const change::Position& from, Until until);

 private:
  struct Session;

  void attempt(Until until);
  void change_server(Session& session);
  void close_gap(Session& session);
  void stream(Session& session, const std::optional<binlog::FilePosition>& end);
  void check_primary(Session& session);
  [[nodiscard]] Gap explain_refusal(Session& session, const mysql::SqlError& error) const;
  void sweep_all(const Gap& gap);

  const rules::RuleSet& rules_;
  Primary& primary_;
  std::stop_token stop_;
  Retry outage_{"MySQL"};
  Bookmark bookmark_;
  std::optional<Gap> gap_;
  std::optional<Catalog> catalog_;
  PreparedXa xa_;
  Outbox outbox_;
};

/// The present, as a barrier gives it, at an offset where a stream can start.
Bookmark bookmark_present(mysql::Barrier& barrier, const std::string& server);

}  // namespace lockstep::stream
