#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/log.h"
#include "base/time.h"

namespace lockstep {

/// Keeps a line that may come up many times a second from flooding the log. For one thread.
class Throttle {
 public:
  explicit Throttle(Duration period = 1min) : period_(period) {}

  /// True at most once a period for each subject, and for at most 100 subjects in one.
  bool allows(TimePoint now, std::string_view subject = {}) {
    constexpr size_t most_subjects = 100;
    std::erase_if(allowed_at_, [&](const auto& item) { return now - item.second >= period_; });
    if (allowed_at_.size() >= most_subjects || allowed_at_.contains(subject)) return false;
    allowed_at_.emplace(subject, now);
    return true;
  }

  /// Logs a warning, unless one of this wording was logged within the period.
  template <typename... Args>
  void warn(fmt::format_string<const Args&...> text, const Args&... args) {
    const fmt::string_view wording = text;
    if (allows(Clock::now(), {wording.data(), wording.size()})) log::warn(text, args...);
  }

 private:
  Duration period_;
  std::map<std::string, TimePoint, std::less<>> allowed_at_;
};

}  // namespace lockstep
