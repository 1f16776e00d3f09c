#include "sources/mysql/client/server_state.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace lockstep::mysql {
namespace {

binlog::FilePosition position_in(const Result& result, size_t row) {
  return {result.text(row, 0), parse_number<uint64_t>(result.text(row, 1)).value_or(0)};
}

std::string_view base_name(std::string_view file) { return file.substr(0, file.rfind('.')); }

binlog::GtidSet read_gtids(Connection& connection, std::string_view mariadb_query) {
  const std::string_view mysql_query =
      "SELECT IF(@@global.gtid_mode LIKE 'ON%', @@global.gtid_executed, '')";
  const bool mariadb = connection.flavor() == Flavor::mariadb;
  return binlog::GtidSet::parse(connection.query(mariadb ? mariadb_query : mysql_query).text());
}

}  // namespace

Identity read_identity(Connection& connection) {
  const Result result = connection.query(
      fmt::format("SELECT @@global.{}, CONCAT(@@hostname, ':', @@port)",
                  connection.flavor() == Flavor::mariadb ? "server_id" : "server_uuid"));
  return {result.text(0, 0), result.text(0, 1)};
}

Result read_log_status(Connection& connection) {
  const bool renamed = connection.flavor() == Flavor::mysql && connection.version() >= 80200;
  Result status = connection.query(renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS");
  if (status.rows.empty()) {
    throw invalid("MySQL at {} writes no binlog: start it with log_bin",
                  connection.address().text());
  }
  return status;
}

binlog::FilePosition read_log_end(Connection& connection) {
  return position_in(read_log_status(connection), 0);
}

std::vector<binlog::FilePosition> list_log_files(Connection& connection) {
  const Result result = connection.query("SHOW BINARY LOGS");
  std::vector<binlog::FilePosition> files;
  files.reserve(result.rows.size());
  for (size_t i = 0; i < result.rows.size(); ++i) files.push_back(position_in(result, i));
  return files;
}

bool precedes(const binlog::FilePosition& a, const binlog::FilePosition& b) {
  if (a.file == b.file) return a.offset < b.offset;
  if (base_name(a.file) != base_name(b.file)) return true;
  // The number grows a digit after 999999.
  return a.file.size() != b.file.size() ? a.file.size() < b.file.size() : a.file < b.file;
}

binlog::GtidSet read_logged_gtids(Connection& connection) {
  return read_gtids(connection, "SELECT @@global.gtid_binlog_pos");
}

binlog::GtidSet read_applied_gtids(Connection& connection) {
  return read_gtids(connection, "SELECT @@global.gtid_current_pos");
}

bool has_history(Connection& connection, const binlog::GtidSet& gtids) {
  if (connection.flavor() == Flavor::mysql) return read_logged_gtids(connection).contains(gtids);
  return state_has_history(connection.query("SELECT @@global.gtid_binlog_state").text(), gtids);
}

bool state_has_history(std::string_view binlog_state, const binlog::GtidSet& gtids) {
  const std::vector<std::string_view> state = split(binlog_state, ',');
  const auto in_state = [&](std::string_view gtid) {
    const size_t number = gtid.rfind('-') + 1;  // What comes before is the domain and the server.
    return std::ranges::any_of(state, [&](std::string_view last) {
      return last.starts_with(gtid.substr(0, number)) &&
             parse_number<uint64_t>(last.substr(number)) >=
                 parse_number<uint64_t>(gtid.substr(number));
    });
  };
  const std::string wanted = gtids.text();
  return gtids.empty() || std::ranges::all_of(split(wanted, ','), in_state);
}

}  // namespace lockstep::mysql
