#pragma once

#include <stop_token>
#include <string>

namespace lockstep::monitor {

/// An http(s) URL that takes JSON. Errors never quote it: its path is often the password.
class Webhook {
 public:
  /// Throws `invalid` if `url` is no http(s) URL.
  explicit Webhook(std::string url);

  /// Returns the start of the answer. Throws `invalid` if the server rejects the request itself,
  /// and `unavailable` for other failures, after 10 s, or at once on a stop request.
  std::string post(const std::string& json, const std::stop_token& stop) const;

 private:
  std::string url_;
};

}  // namespace lockstep::monitor
