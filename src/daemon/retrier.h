#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "base/throttle.h"
#include "daemon/inbox.h"
#include "queue/store.h"

namespace lockstep::daemon {

/// Gives lanes' failed deletes to the retry queue, and tells each lane what became of them. It has
/// a thread of its own, since a queue that is down takes seconds to say so.
class Retrier {
 public:
  /// Unless it `awaits_outcome`, deletes count as settled once the queue has them.
  Retrier(queue::Store& queue, bool awaits_outcome, std::function<void(size_t keys)> on_queued);

  /// Posts event::Retried to `inbox`, sooner or later. It does not block.
  void add(lane::action::Enqueue deletes, std::shared_ptr<Inbox> inbox);
  /// The lane has lost its connection, and will replay what it was waiting for.
  void forget(const Inbox& inbox);

 private:
  struct Deletes {
    lane::RetryId id = 0;
    rules::KeyBatch keys;
    std::shared_ptr<Inbox> inbox;
    std::deque<Ticket> tickets;
  };

  void run(const std::stop_token& stop);
  void push(std::deque<Deletes> waiting);
  void poll();

  queue::Store& queue_;
  const bool awaits_outcome_;
  const std::function<void(size_t)> on_queued_;

  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<Deletes> waiting_;
  size_t waiting_bytes_ = 0;
  std::vector<const Inbox*> forgotten_;

  // The thread's own.
  std::deque<Deletes> queued_;
  Throttle throttle_;
  std::jthread thread_;
};

}  // namespace lockstep::daemon
