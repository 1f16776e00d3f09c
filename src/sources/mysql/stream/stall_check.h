#pragma once

#include <functional>

#include "sources/mysql/binlog/handler.h"

namespace lockstep::stream {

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

}  // namespace lockstep::stream
