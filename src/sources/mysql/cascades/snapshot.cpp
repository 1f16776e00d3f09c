#include "sources/mysql/cascades/snapshot.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "sources/mysql/cascades/select_rows.h"

namespace lockstep::cascades {
namespace {

constexpr size_t most_values_a_query = 500;
constexpr size_t most_times_the_fan_out = 10;  // For all the values of one call.
constexpr Duration barrier_patience = 2s;

Value value_in(const Field& field, mysql::Value cell) {
  if (field.form == Field::Form::none) return {};
  if (!cell) return {Value::State::null};
  if (!field.path) return {Value::State::text, std::move(*cell)};
  Value value{Value::State::text};
  const row::JsonResult result = row::append_json(*cell, {*field.path}, value.text);
  if (result == row::JsonResult::found) return value;
  return {result == row::JsonResult::missing ? Value::State::null : Value::State::unknown};
}

Image image_of(const Table& table, mysql::Row row) {
  Image image;
  image.reserve(row.size());
  for (size_t i = 0; i < row.size(); ++i) {
    image.push_back(value_in(table.fields[i], std::move(row[i])));
  }
  return image;
}

// The barrier cannot wait for a transaction that has no GTID. MySQL counts those from before they
// are logged until they are visible.
uint64_t count_committing(mysql::Connection& connection) {
  const mysql::Result status =
      connection.query("SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'");
  return status.rows.empty() ? 0 : parse_number<uint64_t>(status.text(0, 1)).value_or(0);
}

}  // namespace

Snapshot::Snapshot(const mysql::Options& options, const Server& server, const std::stop_token& stop)
    : server_(server), connection_(options, server.address, stop), barrier_(connection_, [this] {
        if (Clock::now() > barrier_deadline_) throw unavailable("a commit is slow to be visible");
      }) {
  if (mysql::read_identity(connection_) != server.identity) {
    throw unavailable("{} now leads to another server", server.address.text());
  }
  // Under READ COMMITTED the request for a snapshot is ignored. The server gives up on a query
  // before the client would, so that none is left running.
  connection_.query("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
  const auto millis = std::chrono::duration_cast<std::chrono::milliseconds>(options.timeout / 2);
  connection_.query(
      fmt::format("SET sql_mode = '', sql_big_selects = 1, sql_select_limit = 18446744073709551615,"
                  " completion_type = 0, wait_timeout = 60, lock_wait_timeout = 1, {}",
                  connection_.time_limit(millis)));
  lacks_gtids_ = connection_.flavor() == mysql::Flavor::mysql &&
                 connection_.query("SELECT @@global.gtid_mode").text() != "ON";
}

// MySQL does not say where a snapshot lies. Inside one, MariaDB's barrier would stand still.
void Snapshot::open() {
  failure_.clear();
  barrier_deadline_ = Clock::now() + barrier_patience;
  bracket_.lower = barrier_.wait_for_present().at;
  if (lacks_gtids_) bracket_.committing = count_committing(connection_);
  bracket_.opened_at = Clock::now();
  connection_.query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
  bracket_.upper = mysql::read_log_end(connection_);
}

binlog::FilePosition Snapshot::close() {
  connection_.query("ROLLBACK");
  return mysql::read_log_end(connection_);
}

Children Snapshot::find(const Graph& graph, const Link& link, std::span<const Image> values,
                        size_t most_rows, TimePoint deadline) {
  const Table& child = graph.tables[link.child];
  std::vector<size_t> by;
  by.reserve(link.columns.size());
  for (const Link::Pair& pair : link.columns) by.push_back(pair.child);
  Children found;
  for (size_t most = most_values_a_query; !values.empty() && failure_.empty();) {
    if (Clock::now() > deadline) return {.why_not = "its lookups took too long"};
    const size_t count = std::min(most, values.size());
    mysql::Result page;
    try {
      page = connection_.query(select_rows(child, by, values.first(count), most_rows + 1));
    } catch (const mysql::SqlError& error) {
      // It may have ended the transaction, and a later query would then read the present.
      failure_ = error.what();
    }
    if (page.rows.size() <= most_rows) {
      for (mysql::Row& row : page.rows) found.rows.push_back(image_of(child, std::move(row)));
      values = values.subspan(count);
    } else if (count > 1) {
      most = (count + 3) / 4;
    } else {
      return {.why_not = fmt::format("one row has more children in {} than max_fan_out = {}",
                                     child.name.text(), most_rows)};
    }
    if (found.rows.size() > most_rows * most_times_the_fan_out) {
      return {.why_not = "it has too many rows"};
    }
  }
  return failure_.empty() ? std::move(found) : Children{.why_not = failure_};
}

}  // namespace lockstep::cascades
