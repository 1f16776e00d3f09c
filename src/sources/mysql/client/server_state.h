#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sources/mysql/binlog/handler.h"
#include "sources/mysql/client/connection.h"

// What a server says of itself and of its binlog.
namespace lockstep::mysql {

struct Identity {
  /// MySQL's server_uuid or MariaDB's server_id. It outlives restarts and moves.
  std::string server;
  /// Host name and port as the server sees them, which tell a running clone from its original.
  std::string place;

  bool operator==(const Identity&) const = default;
};

Identity read_identity(Connection& connection);

/// The row of SHOW MASTER STATUS, by whichever name the server has for it.
Result read_log_status(Connection& connection);

/// The end of the binlog. Transactions before it may not be visible yet.
binlog::FilePosition read_log_end(Connection& connection);

/// The binlog files that the server still has, oldest first, each with its size.
std::vector<binlog::FilePosition> list_log_files(Connection& connection);

/// Whether `a` lies before `b` in one server's binlog. If the files' base name has changed, `b` is
/// taken to be the newer.
bool precedes(const binlog::FilePosition& a, const binlog::FilePosition& b);

/// The GTIDs of the server's binlog, purged files included. Empty on a MySQL without GTIDs.
binlog::GtidSet read_logged_gtids(Connection& connection);

/// The GTIDs that a replica has applied.
binlog::GtidSet read_applied_gtids(Connection& connection);

/// Whether all of `gtids` are part of the server's own history.
bool has_history(Connection& connection, const binlog::GtidSet& gtids);

/// The same, for the text of MariaDB's @@gtid_binlog_state. A higher number in a domain proves
/// nothing there: a promoted replica reuses the numbers of the commits that it missed.
bool state_has_history(std::string_view binlog_state, const binlog::GtidSet& gtids);

}  // namespace lockstep::mysql
