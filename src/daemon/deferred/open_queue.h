#pragma once

#include <memory>
#include <string>

#include "lockstep/queue.h"
#include "queue/retry_policy.h"

namespace lockstep::daemon {

/// The [retry] section.
struct QueueOptions {
  std::string queue;  ///< A SQLite file's path, or a kafka[s]:// or amqp[s]:// URL.
  TlsOptions tls;
  queue::RetryPolicy policy;
};

/// Whether `queue` names a file rather than a broker.
bool is_queue_file(std::string_view queue);

std::shared_ptr<Queue> open_queue(const QueueOptions& options);

}  // namespace lockstep::daemon
