#include "sources/mysql/stream/primary.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace lockstep::stream {
namespace {

constexpr Duration demoted_probe_period = 500ms;
constexpr Duration probe_period = 3s;

}  // namespace

std::unique_ptr<mysql::Connection> Primary::connect(const std::stop_token& stop) {
  mysql::Options options = options_;
  std::unique_lock lock(mutex_);
  std::ranges::stable_partition(options.hosts,
                                [&](const Address& host) { return host == last_host_; });
  lock.unlock();
  auto connection = std::make_unique<mysql::Connection>(options, stop);
  // A server's defaults for these would cut short or refuse the reading of its tables, or end the
  // session while a slow lane holds its stream back.
  connection->query(
      "SET sql_select_limit = 18446744073709551615, sql_big_selects = 1, wait_timeout = 86400");
  lock.lock();
  last_host_ = connection->address();
  return connection;
}

bool Primary::check_demotion(mysql::Connection& connection, const std::string& server) {
  std::optional<position::Demotion> found;
  if (connection.is_read_only()) {
    found = {mysql::read_log_end(connection).file, mysql::read_logged_gtids(connection)};
  }
  const std::scoped_lock lock(mutex_);
  demotions_.note(server, found);
  return found.has_value();
}

std::optional<position::Demotion> Primary::find_demotion(const std::string& server,
                                                         const std::string& successor,
                                                         const Address& address,
                                                         const std::stop_token& stop) {
  look_for_demoted(server, address, stop);
  const std::scoped_lock lock(mutex_);
  return demotions_.of(server, successor);
}

// A switchover often ends all sessions before the demotion has been seen.
void Primary::look_for_demoted(const std::string& server, const Address& successor,
                               const std::stop_token& stop) {
  mysql::Options impatient = options_;
  impatient.connect_timeout = impatient.timeout = 1s;
  for (const Address& host : options_.hosts) {
    if (host == successor) continue;
    try {
      mysql::Connection connection(impatient, host, stop);
      if (mysql::read_identity(connection).server != server) continue;
      check_demotion(connection, server);
      return;
    } catch (const Error& error) {
      log::debug("looking for the old primary: {}", error.what());
    }
  }
}

void Primary::note_start(const std::string& server, const binlog::FilePosition& at) {
  constexpr size_t most_starts = 4096;
  if (at.offset > UINT32_MAX) return;
  const std::scoped_lock lock(mutex_);
  if (std::exchange(starts_server_, server) != server) starts_.clear();
  uint64_t& offset = starts_.try_emplace({at.file, at.offset >> 20}, at.offset).first->second;
  offset = std::min(offset, at.offset);
  if (starts_.size() > most_starts) starts_.erase(starts_.begin());
}

void Primary::forget_starts() {
  const std::scoped_lock lock(mutex_);
  starts_.clear();
}

std::vector<binlog::FilePosition> Primary::starts_before(
    const std::string& server, const binlog::FilePosition& end,
    const std::vector<binlog::FilePosition>& files) {
  constexpr uint64_t first_event = 4;
  const std::scoped_lock lock(mutex_);
  std::vector<binlog::FilePosition> found;
  for (const auto& [file, size] : files) {
    found.push_back({file, first_event});
    auto next = starts_server_ == server ? starts_.lower_bound({file, 0}) : starts_.end();
    for (; next != starts_.end() && next->first.first == file; ++next) {
      found.push_back({file, next->second});
    }
    if (file == end.file) break;
  }
  std::erase_if(found, [&](const binlog::FilePosition& at) { return !precedes(at, end); });
  return found;
}

MoveWatcher::MoveWatcher(const mysql::Options& options, mysql::Identity followed)
    : followed_(std::move(followed)),
      thread_([this, options](const std::stop_token& stop) { watch(options, stop); }) {}

void MoveWatcher::watch(const mysql::Options& options, const std::stop_token& stop) {
  TimePoint probed_at = Clock::now();
  while (!moved_ && sleep_for(demoted_probe_period, stop)) {
    const bool due = options.hosts.size() == 1 && Clock::now() - probed_at >= probe_period;
    if (!due && !demoted_) continue;
    probed_at = Clock::now();
    try {
      mysql::Connection connection(options, stop);
      moved_ = mysql::read_identity(connection) != followed_;
    } catch (const Error& error) {
      log::debug("looking for a new primary: {}", error.what());
    }
  }
}

}  // namespace lockstep::stream
