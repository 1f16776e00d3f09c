#include "sources/mysql/joins/lookups.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/errors.h"
#include "base/log.h"
#include "sources/mysql/client/server_state.h"

namespace lockstep::joins {
namespace {

constexpr double queries_per_second = 2000;
constexpr size_t most_values_a_query = 500;
constexpr size_t most_bytes_a_query = size_t{256} << 10;
constexpr Duration slow_query = 20ms;

std::mutex totals_mutex;
LookupTotals process_totals;

bool is_timeout(const mysql::SqlError& error) {
  constexpr unsigned lock_wait = 1205;
  constexpr unsigned on_mariadb = 1969;
  constexpr unsigned on_mysql = 3024;
  constexpr unsigned sort_aborted = 1028;
  const unsigned code = error.code();
  return code == lock_wait || code == on_mariadb || code == on_mysql || code == sort_aborted;
}

size_t fitting_one_query(std::span<const Lookups::Values> values) {
  size_t count = 0;
  for (size_t bytes = 0; count < values.size() && bytes < most_bytes_a_query; ++count) {
    if (count == most_values_a_query) break;
    for (const std::string& value : values[count]) bytes += value.size();
  }
  return count;
}

// The server gives up before the client would, so that no query is left running. Under READ
// UNCOMMITTED a lookup could miss a link whose removal is then rolled back.
void prepare_session(mysql::Connection& connection, Duration timeout) {
  const int64_t millis = std::chrono::duration_cast<std::chrono::milliseconds>(timeout).count() / 2;
  connection.query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
  connection.query(fmt::format("SET sql_big_selects = 1, lock_wait_timeout = {}, {}",
                               std::max<int64_t>(millis / 1000, 1),
                               connection.flavor() == mysql::Flavor::mariadb
                                   ? fmt::format("max_statement_time = {} / 1000", millis)
                                   : fmt::format("max_execution_time = {}", millis)));
}

}  // namespace

LookupTotals lookup_totals() {
  const std::scoped_lock lock(totals_mutex);
  return process_totals;
}

Lookups::Lookups(mysql::Options options, size_t max_fan_out, std::stop_token stop)
    : options_(std::move(options)),
      max_fan_out_(max_fan_out),
      stop_(std::move(stop)),
      pacer_(queries_per_second) {}

std::string Lookups::run(const query::Lookup& lookup, std::span<const Values> values,
                         const std::string& server, const Found& found) {
  try {
    if (!connect_to(server)) return "the primary changed while it waited";
    for (size_t most = most_values_a_query; !values.empty();) {
      const size_t count = std::min(most, fitting_one_query(values));
      if (read_page(lookup, values.first(count), found)) {
        values = values.subspan(count);
        most = std::min(most + most / 4 + 1, most_values_a_query);
      } else if (count == 1) {
        return fmt::format("one row leads to more keys than max_fan_out = {}", max_fan_out_);
      } else {
        most = (count + 3) / 4;
      }
    }
    return "";
  } catch (const mysql::SqlError& error) {
    connection_.reset();
    if (error.kind() == Error::Kind::unavailable && !is_timeout(error)) throw;
    return error.what();
  }
}

// Only the server whose binlog is read is sure to show the change, and the links made before it.
bool Lookups::connect_to(const std::string& server) {
  if (connection_ && server_ == server) return true;
  const auto adopt = [&](std::unique_ptr<mysql::Connection> connection) {
    if (mysql::read_identity(*connection).server != server) return false;
    prepare_session(*connection, options_.timeout);
    connection_ = std::move(connection);
    server_ = server;
    return true;
  };
  if (adopt(std::make_unique<mysql::Connection>(options_, stop_))) return true;
  return options_.hosts.size() > 1 && std::ranges::any_of(options_.hosts, [&](const Address& host) {
           try {
             return adopt(std::make_unique<mysql::Connection>(options_, host, stop_));
           } catch (const Error& error) {
             log::debug("looking for the followed server: {}", error.what());
             return false;
           }
         });
}

bool Lookups::read_page(const query::Lookup& lookup, std::span<const Values> values,
                        const Found& found) {
  const TimePoint now = Clock::now();
  const TimePoint start = std::max(pacer_.book(1, now), rested_at_);
  if (start > now) sleep_for(start - now, stop_);
  const TimePoint began = Clock::now();
  const mysql::Result page = connection_->query(lookup.sql(values, max_fan_out_ + 1));
  const Duration took = Clock::now() - began;
  if (took > slow_query) rested_at_ = Clock::now() + took;
  const bool is_whole = page.rows.size() <= max_fan_out_;
  {
    const std::scoped_lock lock(totals_mutex);
    ++process_totals.queries;
    process_totals.time += took;
    process_totals.values += is_whole ? values.size() : 0;
    process_totals.rows += is_whole ? page.rows.size() : 0;
  }
  if (is_whole) found(page.rows);
  return is_whole;
}

}  // namespace lockstep::joins
