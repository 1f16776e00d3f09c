#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "sources/mysql/client/server_state.h"

namespace lockstep::stream {

/// Finds the primary, and remembers what all streams should know of it. Safe from many threads.
class Primary {
 public:
  explicit Primary(mysql::Options options) : options_(std::move(options)) {}

  [[nodiscard]] const mysql::Options& options() const { return options_; }

  /// Stays with the last host while it is writable, so that an old primary that comes back
  /// writable does not draw the stream away.
  std::unique_ptr<mysql::Connection> connect(const std::stop_token& stop);

  /// Asks the followed server whether it is read-only, and remembers the answer.
  bool check_demotion(mysql::Connection& connection, const std::string& server);

  /// What is known of the demotion of `server`, which is looked for among the other hosts.
  std::optional<position::Demotion> find_demotion(const std::string& server,
                                                  const std::string& successor,
                                                  const Address& address,
                                                  const std::stop_token& stop);

  /// Remembers a place between two transactions, where a stream can start. It keeps one for each
  /// MiB of the latest few GiB.
  void note_start(const std::string& server, const binlog::FilePosition& at);
  void forget_starts();
  /// Those before `end` and the starts of `files`, in the log's order.
  [[nodiscard]] std::vector<binlog::FilePosition> starts_before(
      const std::string& server, const binlog::FilePosition& end,
      const std::vector<binlog::FilePosition>& files);

 private:
  void look_for_demoted(const std::string& server, const Address& successor,
                        const std::stop_token& stop);

  const mysql::Options options_;
  std::mutex mutex_;
  std::optional<Address> last_host_;
  position::Demotions demotions_;
  std::string starts_server_;
  std::map<std::pair<std::string, uint64_t>, uint64_t> starts_;  // By file and MiB.
};

/// Notices that the URL leads to another server, although the stream's link is alive. It connects
/// anew every few seconds, on its own thread, since a dead host can take long to fail.
class MoveWatcher {
 public:
  MoveWatcher(const mysql::Options& options, mysql::Identity followed);

  /// Of a list of hosts, the others are tried only while the followed one is read-only.
  void set_demoted(bool demoted) { demoted_ = demoted; }
  [[nodiscard]] bool moved() const { return moved_; }

 private:
  void watch(const mysql::Options& options, const std::stop_token& stop);

  mysql::Identity followed_;
  std::atomic<bool> demoted_ = false;
  std::atomic<bool> moved_ = false;
  std::jthread thread_;
};

}  // namespace lockstep::stream
