#include "lane/standby.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace lockstep::lane {
namespace {

constexpr Duration lease_lifetime = 2s;

// Another machine's clock is not trusted further than this: a living daemon renews twice in it.
constexpr Duration least_watch = 700ms;

// A daemon that has just taken over needs time to connect, and must not lose its turn meanwhile.
constexpr Duration longest_start = 10s;

int64_t milliseconds_of(WallClock::time_point time) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

// A lease is "2:<token>:<count>:<milliseconds since 1970>".
Duration time_left(std::string_view lease, WallClock::time_point wall) {
  const int64_t now = milliseconds_of(wall);
  const int64_t written = parse_number<int64_t>(lease.substr(lease.rfind(':') + 1)).value_or(now);
  const std::chrono::milliseconds age(now - std::clamp(written, now - 60'000, now));
  return std::max<Duration>(lease_lifetime - age, least_watch);
}

}  // namespace

Standby::Standby(std::string_view token) : holder_(fmt::format("2:{}:", token)) {}

std::optional<Standby::Claim> Standby::claim(Health health, TimePoint now,
                                             WallClock::time_point wall) {
  if (active_ && health == Health::working) starting_until_ = now;
  if (active_ && health == Health::failing && now >= starting_until_) return std::nullopt;
  Claim claim{holder_, fmt::format("{}{}:{}", holder_, ++claims_, milliseconds_of(wall))};
  if (now < theirs_until_) {
    claim.replaces = released;
  } else if (!is_missing_) {
    claim.replaces = theirs_;
  }
  return claim;
}

void Standby::on(const std::optional<Answer>& answer, TimePoint now, WallClock::time_point wall) {
  if (answer && !answer->written) {
    is_missing_ = answer->found.empty();
    if (is_missing_) return;
    if (answer->found == theirs_ && !active_) return;
    const bool is_first = theirs_.empty() && !active_;
    theirs_until_ = now + (is_first ? time_left(answer->found, wall) : lease_lifetime);
    theirs_ = answer->found;
    met_another_ = met_another_ || !is_first;
    active_ = false;
    return;
  }
  if (!answer && now < theirs_until_) return;
  if (answer) {
    met_another_ = met_another_ || (!theirs_.empty() && answer->found == released);
    theirs_until_ = TimePoint::min();
    is_missing_ = true;
  }
  if (!std::exchange(active_, true)) starting_until_ = now + longest_start;
}

}  // namespace lockstep::lane
