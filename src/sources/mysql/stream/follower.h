#pragma once

#include <optional>
#include <stop_token>

#include "base/retry.h"
#include "sources/mysql/client/dump_stream.h"
#include "sources/mysql/stream/change_reader.h"
#include "sources/mysql/stream/primary.h"

namespace lockstep::stream {

/// One call of Source::follow(), replay() or reread(): it opens one stream after another, on
/// whichever server is the primary, each where the last one ended.
class Follower {
 public:
  /// What the streams of one source have in common.
  struct Shared {
    const rules::RuleSet& rules;
    Primary& primary;
    SharedCatalog& catalog;
    cascades::Resolver& resolver;
    ReplicaWatcher* replicas;  ///< May be null.
  };

  Follower(const Shared& shared, const change::Position& from, const change::Sink& sink,
           std::stop_token stop);

  /// As those of change::Source. Call one of them, once.
  void follow();
  void replay();
  void reread(const change::Position& until);

 private:
  struct ServerLink;
  enum class Mode { follow, replay, reread };

  void run(Mode mode);
  void attempt();
  position::Failover::Start locate(ServerLink& link);
  position::Failover::Inspected inspect(ServerLink& link, const std::string& former);
  void stream(ServerLink& link, bool by_gtid);
  void hand_over(ChangeReader& reader);
  bool is_finished(ServerLink& link);
  void sweep_widened();
  void check_primary(ServerLink& link, bool reading = true);

  const rules::RuleSet& rules_;
  Primary& primary_;
  std::stop_token stop_;
  Retry outage_{"MySQL"};
  position::Failover failover_;
  SharedCatalog& catalog_;
  Definitions definitions_;
  Mode mode_ = Mode::follow;
  std::optional<position::Bookmark> until_;
  PreparedXa xa_;
  Outbox outbox_;
  CascadeFeed cascades_;
  EarlierXa earlier_xa_{rules_, primary_, definitions_, outbox_};
};

/// The present, as a barrier gives it, at an offset where a stream can start.
position::Bookmark bookmark_present(mysql::Barrier& barrier, const std::string& server);

}  // namespace lockstep::stream
