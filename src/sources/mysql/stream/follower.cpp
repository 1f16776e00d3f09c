#include "sources/mysql/stream/follower.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "sources/mysql/stream/stall_check.h"

namespace lockstep::stream {
namespace {

using rules::SweepCause;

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
  StallCheck stall;
};

Bookmark bookmark_present(mysql::Barrier& barrier, const std::string& server) {
  mysql::VisiblePoint present = barrier.wait_for_present();
  if (present.at.offset > UINT32_MAX) throw unavailable("{} is about to rotate", present.at.file);
  return {.server = server, .at = std::move(present.at), .gtids = std::move(present.gtids)};
}

Follower::Follower(const rules::RuleSet& rules, Primary& primary, ReplicaWatcher* replicas,
                   const change::Sink& sink, std::stop_token stop)
    : rules_(rules),
      primary_(primary),
      stop_(std::move(stop)),
      outbox_(sink, bookmark_, replicas) {}

void Follower::run(const change::Position& from, Until until) {
  if (std::optional<Bookmark> bookmark = Bookmark::parse(from)) {
    bookmark_ = std::move(*bookmark);
  } else {
    gap_ = {SweepCause::start, "the checkpoint's position is not one that this version reads"};
  }
  outage_.run(stop_, [&] {
    Backoff between_gaps(10ms, 5s);
    do {
      try {
        return attempt(until);
      } catch (const Gap& gap) {
        gap_ = gap;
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
  if (!gap_ && bookmark_.server != session.identity.server) change_server(session);
  if (gap_) close_gap(session);
  if (!catalog_) catalog_.emplace(rules_, *session.connection);
  std::optional<binlog::FilePosition> end;
  if (until == Until::present) end = session.barrier.wait_for_present().at;
  try {
    stream(session, end);
  } catch (const mysql::SqlError& error) {
    if (error.code() != mysql::cannot_send_binlog) throw;
    throw explain_refusal(session, error);
  }
}

void Follower::change_server(Session& session) {
  mysql::Connection& connection = *session.connection;
  const std::string change = fmt::format("the primary is now server {} at {}",
                                         session.identity.server, connection.address().text());
  catalog_.reset();
  for (const mysql::Problem& problem :
       mysql::check_settings(mysql::read_settings(connection), connection.flavor())) {
    log::warn("{}: {}", change, problem.text());
  }
  if (bookmark_.gtids.empty()) {
    gap_ = {SweepCause::failover, change + ", and there are no GTIDs to resume by"};
  } else if (!mysql::has_history(connection, bookmark_.gtids)) {
    gap_ = {SweepCause::failover, change + ", which lacks commits of the old one"};
  } else if (!primary_.was_switched_over(bookmark_, connection, stop_)) {
    sweep_all({SweepCause::failover, change + ", which may lack the old one's last commits"});
  } else {
    log::info("{}, which has every commit of the old one", change);
  }
}

void Follower::close_gap(Session& session) {
  bookmark_ = bookmark_present(session.barrier, session.identity.server);
  catalog_.reset();
  xa_ = {};
  sweep_all(*std::exchange(gap_, std::nullopt));
}

void Follower::sweep_all(const Gap& gap) {
  outbox_.sweep_now(gap.cause, rules_.all_rules(), gap.reason);
  outbox_.flush();
}

void Follower::stream(Session& session, const std::optional<binlog::FilePosition>& end) {
  mysql::DumpStream dump(primary_.options(), session.connection->address(), stop_);
  // The side connection is older and still answers, so no restart lies between the two.
  if (mysql::read_identity(dump.connection()) != mysql::read_identity(*session.connection)) {
    throw unavailable("two connections to {} reached different servers",
                      session.connection->address().text());
  }
  if (bookmark_.server == session.identity.server) {
    dump.start_at(bookmark_.at);
  } else {
    dump.start_after(bookmark_.gtids);
  }
  ChangeReader& reader =
      session.reader.emplace(ChangeReader::Context{rules_, *session.connection, session.barrier,
                                                   *catalog_, xa_, outbox_, bookmark_},
                             session.identity.server);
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

Gap Follower::explain_refusal(Session& session, const mysql::SqlError& error) const {
  if (bookmark_.server != session.identity.server) {
    return {SweepCause::purged,
            fmt::format("the new primary cannot resume by GTID: {}", error.what())};
  }
  const binlog::FilePosition& at = bookmark_.at;
  const std::vector<binlog::FilePosition> files = mysql::list_log_files(*session.connection);
  const auto file = std::ranges::find(files, at.file, &binlog::FilePosition::file);
  if (file != files.end() && at.offset <= file->offset) {
    return {SweepCause::bad_event, fmt::format("the binlog cannot be read: {}", error.what())};
  }
  if (file == files.end() && !files.empty() && mysql::precedes(at, files.front())) {
    return {SweepCause::purged, fmt::format("{} was purged before it was read", at.file)};
  }
  return {SweepCause::failover,
          fmt::format("the binlog ends before {}:{}: the primary crashed, or was reset or restored",
                      at.file, at.offset)};
}

}  // namespace lockstep::stream
