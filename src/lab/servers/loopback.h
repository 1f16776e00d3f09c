#pragma once

#include <cstdint>

#include "base/url.h"
#include "lab/servers/files.h"

namespace lockstep::lab {

/// A free port of 127.0.0.1. While this object lives no other Port, in any process, has the number,
/// and the kernel gives it to no outgoing connection: a server can stop and come back on it. The
/// same holds for the number plus 10000, which Redis Cluster takes for its bus.
class Port {
 public:
  Port();

  [[nodiscard]] uint16_t number() const { return number_; }
  [[nodiscard]] Address address() const { return {"127.0.0.1", number_}; }

 private:
  Descriptor claim_;
  uint16_t number_ = 0;
};

/// A socket that listens on a port of 127.0.0.1, or none if the port is taken.
Descriptor listen_on_loopback(uint16_t port);

/// A blocking socket connected to a port of 127.0.0.1, or none if nothing listens there.
Descriptor connect_to_loopback(uint16_t port);

}  // namespace lockstep::lab
