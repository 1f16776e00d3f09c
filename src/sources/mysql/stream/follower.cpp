#include "sources/mysql/stream/follower.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"

namespace lockstep::stream {
namespace {

using position::Bookmark;
using position::Failover;

constexpr Duration check_period = 500ms;
constexpr unsigned events_between_ticks = 128;

// The least offset that explains the answer, so that a slow query does not pass for one.
WallClock::duration read_clock_offset(mysql::Connection& connection) {
  const WallClock::time_point asked = WallClock::now();
  const std::string micros =
      connection.query("SELECT FLOOR(UNIX_TIMESTAMP(NOW(6)) * 1000000)").text();
  const WallClock::time_point answered = std::max(asked, WallClock::now());
  const std::optional<int64_t> number = parse_number<int64_t>(micros);
  if (!number) return {};
  const WallClock::time_point theirs{std::chrono::microseconds(*number)};
  return std::clamp(theirs, asked, answered) - theirs;
}

}  // namespace

/// The side connection to one run of one server.
struct Follower::Session {
  explicit Session(Follower& follower)
      : connection(follower.primary_.connect(follower.stop_)),
        identity(mysql::read_identity(*connection)),
        // A commit can wait for ever on a primary that has lost its replicas to a new one.
        barrier(*connection,
                [this, &follower] {
                  follower.outbox_.tick();
                  follower.check_primary(*this);
                }),
        watcher(follower.primary_.options(), identity) {}

  std::unique_ptr<mysql::Connection> connection;
  mysql::Identity identity;
  mysql::Barrier barrier;
  MoveWatcher watcher;
  TimePoint checked_at;
  std::optional<ChangeReader> reader;
  position::StallCheck stall;
};

Bookmark bookmark_present(mysql::Barrier& barrier, const std::string& server) {
  mysql::VisiblePoint present = barrier.wait_for_present();
  if (present.at.offset > UINT32_MAX) throw unavailable("{} is about to rotate", present.at.file);
  return {.server = server, .at = std::move(present.at), .gtids = std::move(present.gtids)};
}

Follower::Follower(const rules::RuleSet& rules, Primary& primary, ReplicaWatcher* replicas,
                   const change::Position& from, const change::Sink& sink, std::stop_token stop)
    : rules_(rules),
      primary_(primary),
      stop_(std::move(stop)),
      failover_(from),
      outbox_(sink, failover_.bookmark(), replicas) {}

void Follower::run(Until until) {
  outage_.run(stop_, [&] {
    Backoff between_gaps(10ms, 5s);
    do {
      try {
        return attempt(until);
      } catch (const StreamEnded&) {
        continue;
      } catch (const Error&) {
        // An empty batch would say that the primary was heard from, and hide the outage.
        if (outbox_.has_work()) outbox_.flush();
        throw;
      }
    } while (sleep_for(between_gaps.next(), stop_));
  });
  outbox_.finish();
}

void Follower::attempt(Until until) {
  Session session(*this);
  outbox_.set_clock_offset(read_clock_offset(*session.connection));
  const Failover::Start start = locate(session);
  if (!catalog_) catalog_.emplace(rules_, *session.connection);
  std::optional<binlog::FilePosition> end;
  if (until == Until::present) end = session.barrier.wait_for_present().at;
  try {
    stream(session, start.by_gtid, end);
  } catch (const mysql::SqlError& error) {
    if (error.code() != mysql::cannot_send_binlog) throw;
    std::ignore =
        failover_.on(Failover::Refused{error.what(), mysql::list_log_files(*session.connection)});
    throw StreamEnded();
  }
}

// Carries out the machine's actions until it says where to start.
Failover::Start Follower::locate(Session& session) {
  const std::string& server = session.identity.server;
  Failover::Event event = Failover::Connected{server, session.connection->address().text()};
  while (true) {
    for (const Failover::Action& action : failover_.on(event)) {
      if (const auto* start = std::get_if<Failover::Start>(&action)) return *start;
      if (const auto* asked = std::get_if<Failover::Inspect>(&action)) {
        event = inspect(session, asked->former);
      } else if (std::holds_alternative<Failover::FindPresent>(action)) {
        event = Failover::PresentFound{bookmark_present(session.barrier, server)};
        catalog_.reset();
        xa_ = {};
      } else if (const auto* sweep = std::get_if<Failover::Sweep>(&action)) {
        outbox_.sweep_now(sweep->cause, rules_.all_rules(), sweep->reason);
        outbox_.flush();
      } else if (const auto* switched = std::get_if<Failover::SwitchedOver>(&action)) {
        log::info("{}", switched->message);
      } else {
        throw StreamEnded();
      }
    }
  }
}

Failover::Inspected Follower::inspect(Session& session, const std::string& former) {
  mysql::Connection& connection = *session.connection;
  catalog_.reset();
  for (const mysql::Problem& problem :
       mysql::check_settings(mysql::read_settings(connection), connection.flavor())) {
    log::warn("the new primary at {}: {}", connection.address().text(), problem.text());
  }
  auto demotion = primary_.find_demotion(former, connection.address(), stop_);
  return {mysql::read_history(connection), std::move(demotion)};
}

void Follower::stream(Session& session, bool by_gtid,
                      const std::optional<binlog::FilePosition>& end) {
  mysql::DumpStream dump(primary_.options(), session.connection->address(), stop_);
  // The side connection is older and still answers, so no restart lies between the two.
  if (mysql::read_identity(dump.connection()) != mysql::read_identity(*session.connection)) {
    throw unavailable("two connections to {} reached different servers",
                      session.connection->address().text());
  }
  if (by_gtid) {
    dump.start_after(failover_.bookmark().gtids);
  } else {
    dump.start_at(failover_.bookmark().at);
  }
  ChangeReader& reader = session.reader.emplace(ChangeReader::Context{
      rules_, *session.connection, session.barrier, *catalog_, xa_, outbox_, failover_});
  for (unsigned events = 1; !stop_.stop_requested(); ++events) {
    reader.read(dump.next());
    if (end && reader.has_reached(*end)) return;
    if (!dump.ready()) {
      outbox_.flush();
    } else if (events % events_between_ticks == 0) {
      outbox_.tick();
    } else {
      continue;
    }
    if (reader.is_flowing()) outage_.end();
    check_primary(session);
  }
}

// This also keeps the side connection from idling out, and finds it if it has gone silent.
void Follower::check_primary(Session& session) {
  const bool moved = session.watcher.moved();
  if (!moved && Clock::now() - session.checked_at < check_period) return;
  mysql::Connection& connection = *session.connection;
  session.watcher.set_demoted(primary_.check_demotion(connection, session.identity.server));
  outbox_.set_clock_offset(read_clock_offset(connection));
  session.checked_at = Clock::now();
  if (moved) throw unavailable("server {} is no longer the primary", session.identity.server);
  if (!session.reader) return;
  const binlog::FilePosition& at = session.reader->position();
  if (session.stall.is_stalled(at, [&] { return mysql::read_log_end(connection); })) {
    throw unavailable(
        "the stream is stuck at {}:{}: semi-sync holds a commit, or the binlog was reset", at.file,
        at.offset);
  }
}

}  // namespace lockstep::stream
