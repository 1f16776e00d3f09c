#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sources/mysql/binlog/handler.h"
#include "sources/mysql/position/bookmark.h"

namespace lockstep::position {

/// Moves a bookmark along one stream, only ever to places from which a new stream can start and
/// would see the same signs of a crash. No I/O.
class Progress {
 public:
  enum class Finding {
    none,
    crash,          ///< The server started here, and had not shut down.
    replaced_file,  ///< The first file has the bookmark's name, but is another.
  };

  /// The stream comes from `server`. If that is not the bookmark's, it was started by GTID, and the
  /// bookmark stays on the old server until the stream has found its place.
  Progress(Bookmark& bookmark, std::string server);

  /// Each takes the end of its event.
  [[nodiscard]] Finding on_format(const binlog::Format& format, const binlog::FilePosition& at);
  void on_end(const std::optional<binlog::Gtid>& gtid, const binlog::FilePosition& at);
  void on_heartbeat(const binlog::FilePosition& at);
  void on_stop() { stopped_ = true; }
  void on_previous_gtids(const binlog::GtidSet& gtids) { bookmark_->gtids.add(gtids); }

  [[nodiscard]] bool has_format() const { return file_.has_value(); }

  /// `at` is known to lie between two transactions.
  void advance(const binlog::FilePosition& at);

 private:
  Bookmark* bookmark_;
  std::string server_;
  bool located_;
  std::optional<std::string> file_;  // That of the latest format description.
  uint32_t created_at_ = 0;
  bool stopped_ = false;
  binlog::FilePosition last_heartbeat_;
};

/// Notices a stream that gets heartbeats but no longer the binlog. After RESET MASTER a server can
/// go on serving the deleted file, without an error, and only a new stream shows what has happened.
class StallCheck {
 public:
  static constexpr int patience = 10;  ///< In calls.

  /// To be called at intervals. It calls `read_log_end` only if the stream has not moved.
  bool is_stalled(const binlog::FilePosition& stream,
                  const std::function<binlog::FilePosition()>& read_log_end);

 private:
  binlog::FilePosition last_;
  int calls_behind_ = 0;
};

}  // namespace lockstep::position
