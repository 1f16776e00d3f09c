#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>
#include <string_view>

namespace lockstep {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using Duration = Clock::duration;
using WallClock = std::chrono::system_clock;
using namespace std::chrono_literals;

/// Reads "250ms", "1.5s" or "1h30m" (units: us, ms, s, m, h, d). Throws if a unit is missing.
Duration parse_duration(std::string_view text);

/// Three digits and a unit, for people: "412us", "1.5s", "2h".
std::string format_duration(Duration duration);

/// Microseconds since 1970, as times are stored. Stored values past any sane date are clamped.
int64_t to_micros(WallClock::time_point time);
WallClock::time_point from_micros(int64_t micros);

/// Returns false if `stop` ended the sleep early.
bool sleep_for(Duration duration, const std::stop_token& stop);

}  // namespace lockstep
