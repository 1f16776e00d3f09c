#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lockstep/tls.h"
#include "sources/messages/formats/options.h"

namespace lockstep::messages {

/// The [source] section: the broker from which `lockstep worker` takes changes.
struct BrokerSourceOptions {
  std::string url;  ///< kafka[s]:// or amqp[s]://, with the scheme in lower case.
  TlsOptions tls;
  std::optional<Format> format;     ///< Unset for lockstep's own.
  std::vector<std::string> topics;  ///< Kafka's.
  std::string group;                ///< Kafka's consumer group: one for each cache.
  std::string queue;                ///< RabbitMQ's.
  Options messages;
  size_t max_fan_out = 0;  ///< That of [mysql], for lookups.

  [[nodiscard]] bool is_kafka() const { return url.starts_with("kafka"); }
};

}  // namespace lockstep::messages
