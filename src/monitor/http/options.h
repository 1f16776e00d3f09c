#pragma once

#include <optional>

#include "base/errors.h"
#include "base/text.h"
#include "base/url.h"

namespace lockstep::monitor {

/// The [http] section.
struct HttpOptions {
  std::optional<Address> listen;  ///< Unset: nothing is served.
};

/// Reads "host:port". Without a host, as in "9464" or ":9464", it is loopback.
inline Address parse_listen(std::string_view text) {
  text = trim(text);
  const std::string_view bare = text.substr(text.starts_with(':') ? 1 : 0);
  Address address{"127.0.0.1", parse_number<uint16_t>(bare).value_or(0)};
  if (bare.find_first_not_of("0123456789") != std::string_view::npos) {
    address = parse_address(text, 0);
  }
  if (address.port == 0 || address.host.find_first_of("/@?# ") != std::string::npos) {
    throw invalid(R"(write a host and a port from 1 to 65535, as in "127.0.0.1:9464")");
  }
  return address;
}

}  // namespace lockstep::monitor
