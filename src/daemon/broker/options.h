#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "lockstep/tls.h"
#include "sources/messages/formats/options.h"

namespace lockstep::daemon {

enum class MessageFormat { lockstep, canal, debezium, maxwell };

/// As spelled in the config.
inline constexpr std::array<std::string_view, 4> message_format_names{"lockstep", "canal",
                                                                      "debezium", "maxwell"};

/// The [source] section: the broker from which `lockstep worker` takes changes.
struct BrokerSourceOptions {
  std::string url;  ///< kafka[s]:// or amqp[s]://, with the scheme in lower case.
  TlsOptions tls;
  MessageFormat format = MessageFormat::lockstep;
  std::vector<std::string> topics;  ///< Kafka's.
  std::string group;                ///< Kafka's consumer group: one for each cache.
  std::string queue;                ///< RabbitMQ's.
  messages::Options messages;

  [[nodiscard]] bool is_kafka() const { return url.starts_with("kafka"); }
};

/// The [publish] section: the Kafka topic to which `lockstep sync` sends its work.
struct PublishOptions {
  std::string url;
  TlsOptions tls;
  std::string topic;
};

}  // namespace lockstep::daemon
