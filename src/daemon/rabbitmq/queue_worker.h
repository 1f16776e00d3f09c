#pragma once

#include <memory>

#include "daemon/daemon.h"
#include "daemon/kafka/topic_worker.h"

namespace lockstep::daemon {

/// `lockstep worker` on a RabbitMQ queue: a daemon whose source is that queue. Of several workers
/// one is active, and the others stand by.
class QueueWorker {
 public:
  /// It works with the same parts as one on Kafka. Throws Error for a wrong URL.
  explicit QueueWorker(const TopicWorkerParts& parts);

  /// As Daemon's.
  void run(const std::stop_token& stop) { daemon_.run(stop); }
  [[nodiscard]] Status status() const { return daemon_.status(); }

 private:
  std::unique_ptr<change::Source> source_;
  Daemon daemon_;
};

}  // namespace lockstep::daemon
