#pragma once

#include <string>

#include "lockstep/tls.h"

namespace lockstep::daemon {

/// The [publish] section: the Kafka topic to which `lockstep sync` sends its work.
struct PublishOptions {
  std::string url;
  TlsOptions tls;
  std::string topic;
};

}  // namespace lockstep::daemon
