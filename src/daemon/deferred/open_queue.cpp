#include "daemon/deferred/open_queue.h"

#include "base/errors.h"
#include "base/text.h"

namespace lockstep::daemon {

bool is_queue_file(std::string_view queue) { return queue.find("://") == std::string_view::npos; }

std::shared_ptr<Queue> open_queue(const QueueOptions& options) {
  if (is_queue_file(options.queue)) return open_sqlite_queue(options.queue);
  const std::string scheme = ascii_lower(options.queue.substr(0, options.queue.find("://")));
  if (scheme == "kafka" || scheme == "kafkas") return open_kafka_queue(options.queue, options.tls);
  if (scheme == "amqp" || scheme == "amqps") return open_rabbitmq_queue(options.queue, options.tls);
  throw invalid(
      "[retry] queue must be a file's path, or start with kafka://, kafkas://, amqp:// "
      "or amqps://");
}

}  // namespace lockstep::daemon
