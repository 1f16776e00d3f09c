#include "sources/mysql/stream/stall_check.h"

#include <utility>

#include "sources/mysql/client/server_state.h"

namespace lockstep::stream {

bool StallCheck::is_stalled(const binlog::FilePosition& stream,
                            const std::function<binlog::FilePosition()>& read_log_end) {
  const bool moved = std::exchange(last_, stream) != stream;
  const binlog::FilePosition end = moved ? stream : read_log_end();
  calls_behind_ = end == stream ? 0 : calls_behind_ + 1;
  return calls_behind_ >= patience || mysql::precedes(end, stream);
}

}  // namespace lockstep::stream
