#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "daemon/delete_record.h"
#include "daemon/inbox.h"
#include "lockstep/error.h"

namespace lockstep::daemon {

/// Runs the temporary streams on which lanes catch up. There are never more than a few, since each
/// makes the primary read its binlog; lanes that wait at the same time share one.
class Replayer {
 public:
  struct Request {
    std::shared_ptr<Inbox> inbox;
    lane::Replay replay;
  };

  /// `fail` is told of what the source throws.
  Replayer(change::Source& source, bool is_cluster, std::function<void(const Error&)> fail,
           DeleteRecord* record = nullptr);

  void request(Request request);

  /// Ends the streams. What they have not delivered is left to the checkpoints.
  void stop() { threads_.clear(); }

 private:
  void work(const std::stop_token& stop);
  std::vector<Request> take_group();
  void replay(const std::vector<Request>& group, const std::stop_token& stop);

  change::Source& source_;
  bool is_cluster_;
  std::function<void(const Error&)> fail_;
  DeleteRecord* record_;
  std::mutex mutex_;
  std::condition_variable_any requested_;
  std::vector<Request> waiting_;
  std::vector<std::jthread> threads_;
};

}  // namespace lockstep::daemon
