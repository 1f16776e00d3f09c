#include "sources/mysql/client/barrier.h"

#include <fmt/core.h>
#include <mysqld_error.h>

#include <algorithm>
#include <set>
#include <thread>
#include <utility>

#include "base/backoff.h"
#include "base/log.h"
#include "base/text.h"
#include "sources/mysql/client/server_state.h"

namespace lockstep::mysql {
namespace {

constexpr Duration long_wait = 10s;

// The only position that MariaDB moves after the commit: gtid_binlog_pos and the log's end run
// early.
binlog::FilePosition read_snapshot(Connection& connection) {
  const Result status = connection.query("SHOW STATUS LIKE 'Binlog_snapshot_%'");
  return {status.text(0, 1), parse_number<uint64_t>(status.text(1, 1)).value_or(0)};
}

// No row if the file has just been purged.
Result read_event(Connection& connection, const binlog::FilePosition& at) {
  try {
    return connection.query(fmt::format("SHOW BINLOG EVENTS IN {} FROM {} LIMIT 1",
                                        connection.quote(at.file), at.offset));
  } catch (const SqlError& error) {
    if (error.code() != ER_ERROR_WHEN_EXECUTING_COMMAND) throw;
    return {};
  }
}

// Each "number#thread" of @@gtid_owned: the transactions that have a GTID and are not committed.
std::set<std::string> read_owned_gtids(Connection& connection) {
  std::string text = connection.query("SELECT @@global.gtid_owned").text();
  std::ranges::replace(text, ',', ':');
  std::set<std::string> owned;
  for (const std::string_view part : split(text, ':')) {
    if (part.find('#') != std::string_view::npos) owned.emplace(trim(part));
  }
  return owned;
}

}  // namespace

Barrier::Barrier(Connection& connection, std::function<void()> while_waiting)
    : connection_(connection),
      flavor_(connection.flavor()),
      while_waiting_(std::move(while_waiting)) {}

bool Barrier::covers(const std::optional<binlog::Gtid>& gtid,
                     const binlog::FilePosition& event_end) const {
  if (flavor_ == Flavor::mysql) return !gtid || executed_.contains(*gtid);
  return !snapshot_.file.empty() && (event_end == snapshot_ || precedes(event_end, snapshot_));
}

void Barrier::wait_for(const std::optional<binlog::Gtid>& gtid,
                       const binlog::FilePosition& event_end) {
  wait_until([&] {
    ask();
    return covers(gtid, event_end);
  });
}

// MariaDB moves its snapshot position before the engine commits an XA transaction.
bool Barrier::is_xa_committed(const binlog::Xid& xid, Duration patience) {
  if (flavor_ == Flavor::mysql) return true;
  const Row name{std::to_string(xid.format), std::to_string(xid.global.size()),
                 std::to_string(xid.branch.size()), xid.global + xid.branch};
  const TimePoint deadline = Clock::now() + patience;
  bool committed = false;
  wait_until([&] {
    committed = std::ranges::count(connection_.query("XA RECOVER").rows, name) == 0;
    return committed || Clock::now() >= deadline;
  });
  return committed;
}

VisiblePoint Barrier::wait_for_present() {
  VisiblePoint present;
  if (flavor_ == Flavor::mariadb) {
    present.gtids = read_logged_gtids(connection_);
    present.at = read_log_end(connection_);
    wait_for(std::nullopt, present.at);
  } else {
    present.at = read_log_end(connection_);
    wait_for_owned_gtids();
    present.gtids = read_logged_gtids(connection_);
    answered_at_ = Clock::now();
  }
  return present;
}

void Barrier::wait_for_owned_gtids() {
  std::set<std::string> pending = read_owned_gtids(connection_);
  if (pending.empty()) return;
  wait_until([&] {
    const std::set<std::string> owned = read_owned_gtids(connection_);
    std::erase_if(pending, [&](const std::string& gtid) { return !owned.contains(gtid); });
    return pending.empty();
  });
}

void Barrier::wait_until(const std::function<bool()>& done) {
  if (done()) return;
  const TimePoint began = Clock::now();
  Backoff backoff(20us, 20ms);
  bool warned = false;
  do {
    if (!warned && Clock::now() - began > long_wait) {
      log::warn("a commit on {} is logged but not yet visible: is semi-sync waiting for a replica?",
                connection_.address().text());
      warned = true;
    }
    while_waiting_();
    std::this_thread::sleep_for(backoff.next());
  } while (!done());
}

void Barrier::ask() {
  if (flavor_ == Flavor::mysql) {
    executed_ = binlog::GtidSet::parse(connection_.query("SELECT @@global.gtid_executed").text());
  } else {
    binlog::FilePosition snapshot = read_snapshot(connection_);
    if (snapshot.file != snapshot_.file && !has_settled(snapshot)) return;
    snapshot_ = std::move(snapshot);
  }
  answered_at_ = Clock::now();
}

// A transaction that fills a file moves MariaDB's snapshot position to the next file before it
// commits, and a slower one may then add its old offset to the new name. So a new file counts only
// once a later transaction has committed in it, or a checkpoint says that earlier files are done.
bool Barrier::has_settled(const binlog::FilePosition& snapshot) {
  if (precedes(read_log_end(connection_), snapshot)) return false;
  // One event at a time, so as to stop before a transaction's own, which can be huge.
  for (uint64_t offset = 4; offset < snapshot.offset;) {
    const Result event = read_event(connection_, {snapshot.file, offset});
    if (event.rows.empty()) return false;
    const std::string type = event.text(0, 2);
    if (type == "Gtid" || (type == "Binlog_checkpoint" && event.text(0, 5) == snapshot.file)) {
      return true;
    }
    offset = std::max(offset + 1, parse_number<uint64_t>(event.text(0, 4)).value_or(0));
  }
  return false;
}

}  // namespace lockstep::mysql
