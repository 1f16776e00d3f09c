#pragma once

#include <mutex>
#include <thread>

#include "cache/maintenance.h"
#include "monitor/snapshot.h"

namespace lockstep::monitor {

/// Looks at a queue from a thread of its own, so that no request waits for a broker.
class QueueWatch {
 public:
  static constexpr size_t most_listed = 20;

  explicit QueueWatch(queue::Store& store);

  [[nodiscard]] QueueSnapshot latest() const;

 private:
  void run(const std::stop_token& stop);
  void look(QueueSnapshot& seen);

  queue::Store& store_;
  uint64_t dead_when_listed_ = 0;
  TimePoint listed_at_;
  mutable std::mutex mutex_;
  QueueSnapshot latest_;
  std::jthread thread_;
};

/// Reads the operator's notice from a thread of its own, so that no request waits for Redis.
class MaintenanceWatch {
 public:
  MaintenanceWatch(redis::Options redis, std::string prefix);

  /// As last seen, unless it has ended since.
  [[nodiscard]] std::optional<cache::Maintenance> latest() const;

 private:
  void look();

  redis::Client redis_;
  std::string prefix_;
  mutable std::mutex mutex_;
  std::optional<cache::Maintenance> latest_;
  std::jthread thread_;
};

}  // namespace lockstep::monitor
