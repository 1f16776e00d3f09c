#pragma once

#include <optional>
#include <string>

#include "sources/mysql/binlog/handler.h"
#include "sources/mysql/stream/bookmark.h"

namespace lockstep::stream {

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

  [[nodiscard]] bool has_format() const { return file_.has_value(); }

  /// `at` is known to lie between two transactions.
  void advance(const binlog::FilePosition& at);

 private:
  Bookmark& bookmark_;
  std::string server_;
  bool located_;
  std::optional<std::string> file_;  // That of the latest format description.
  uint32_t created_at_ = 0;
  bool stopped_ = false;
  binlog::FilePosition last_heartbeat_;
};

}  // namespace lockstep::stream
