#pragma once

#include <condition_variable>
#include <thread>

#include "daemon/context.h"
#include "daemon/replayer.h"
#include "lane/slot_ledger.h"
#include "redis/layout.h"

namespace lockstep::daemon {

/// What lanes share while the daemon is active.
struct LaneHost {
  LaneContext& context;
  Replayer& replayer;
  lane::Handovers& handovers;
  bool from_now;
  change::Position start;                    ///< Where the live stream began.
  std::function<change::Position()> latest;  ///< Where it is.
  /// Stops the daemon, for what an operator must mend before it can start.
  std::function<void(const Error&)> fail;
};

/// Serves one master on a thread of its own, connecting again for as long as it exists.
class Lane {
 public:
  /// `is_first` if the master has been there since the daemon became active.
  Lane(const LaneHost& host, redis::Shard shard, bool is_first);
  ~Lane();

  /// Does nothing the second time.
  void start();

  /// Has it finish what is nearly due, save its checkpoint and end. The streams must have ended.
  void finish();
  void await_end(TimePoint deadline);

  [[nodiscard]] const LaneHost& host() const { return host_; }
  [[nodiscard]] const std::string& name() const { return shard_.name; }
  [[nodiscard]] const Address& master() const { return shard_.master; }
  [[nodiscard]] const std::shared_ptr<Inbox>& inbox() const { return inbox_; }

  [[nodiscard]] ShardStatus status() const;
  template <typename Change>
  void publish(const Change& change) {
    const std::scoped_lock lock(mutex_);
    change(status_);
  }

 private:
  void run(const std::stop_token& stop);
  void serve(const std::stop_token& stop);
  void report_failure(const Error& error);

  const LaneHost& host_;
  const redis::Shard shard_;
  const std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  bool is_first_;
  int failures_ = 0;  // In a row.
  std::atomic<bool> finishing_ = false;

  mutable std::mutex mutex_;
  std::condition_variable ended_changed_;
  bool ended_ = false;
  ShardStatus status_;
  std::optional<TimePoint> down_since_ = Clock::now();
  std::jthread thread_;
};

}  // namespace lockstep::daemon
