#include "base/time.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>

#include "base/errors.h"
#include "base/text.h"

namespace lockstep {
namespace {

struct Unit {
  std::string_view name;
  Duration length;
};

constexpr std::array<Unit, 6> units{
    {{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}, {"us", 1us}}};

// Far below what overflows a TimePoint.
constexpr Duration longest = 24h * 3650;

std::string_view take_while_in(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text = trim(text.substr(taken.size()));
  return taken;
}

}  // namespace

Duration parse_duration(std::string_view text) {
  std::string_view rest = trim(text);
  if (rest == "0") return {};
  std::chrono::duration<double, Duration::period> total{};
  do {
    const auto count = parse_number<double>(take_while_in(rest, "0123456789."));
    const auto* unit = std::ranges::find(units, take_while_in(rest, "dhmsu"), &Unit::name);
    if (!count || unit == units.end()) {
      throw invalid(
          R"("{}" is not a duration: write a number and a unit (us, ms, s, m, h, d), as in "1.5s")",
          text);
    }
    total += *count * unit->length;
  } while (!rest.empty());
  if (total > longest) throw invalid(R"("{}" is too long: the most is "3650d")", text);
  return std::chrono::round<Duration>(total);
}

std::string format_duration(Duration duration) {
  if (duration == Duration::zero()) return "0s";
  const auto* unit = std::find_if(units.begin(), units.end() - 1, [&](const Unit& candidate) {
    return std::chrono::abs(duration) >= candidate.length;
  });
  const double count = std::chrono::duration<double>(duration) / unit->length;
  return count < 999 ? fmt::format("{:.3g}{}", count, unit->name)
                     : fmt::format("{:.0f}{}", count, unit->name);
}

int64_t to_micros(WallClock::time_point time) {
  return std::chrono::duration_cast<std::chrono::microseconds>(time.time_since_epoch()).count();
}

WallClock::time_point from_micros(int64_t micros) {
  constexpr int64_t year_2200 = 7'258'118'400'000'000;
  return WallClock::time_point(
      std::chrono::microseconds(std::clamp<int64_t>(micros, 0, year_2200)));
}

bool sleep_for(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace lockstep
