#pragma once

#include <memory>
#include <mutex>

#include "daemon/broker/intake.h"
#include "daemon/daemon.h"

namespace lockstep::daemon {

/// What a topic worker works with. All of it must outlive the worker.
struct TopicWorkerParts {
  BrokerSourceOptions source;
  SyncOptions options;
  redis::Options redis;
  Intake& intake;
  queue::Store& queue;
  Alerts& alerts;
  bool from_now = false;  ///< As in DaemonParts, for the first partitions that it is given.
};

/// `lockstep worker` on Kafka: runs a daemon over the partitions that its group gives it, and a new
/// one after each rebalance.
class TopicWorker {
 public:
  explicit TopicWorker(TopicWorkerParts parts);
  ~TopicWorker();

  /// As Daemon::run().
  void run(const std::stop_token& stop);

  /// A worker that the group has no partition for stands by. Safe from any thread.
  [[nodiscard]] Status status() const;

 private:
  class Member;

  const TopicWorkerParts parts_;
  mutable std::mutex mutex_;
  Status status_;
};

/// The shares under which workers keep their checkpoints. Throws Error.
std::vector<std::string> list_shares(const BrokerSourceOptions& source);

}  // namespace lockstep::daemon
