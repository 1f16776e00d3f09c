#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "config/sections.h"

namespace lockstep::config {
namespace {

constexpr size_t max_prefix_size = 128;

double read_rate(const Section& section, std::string_view key, int64_t least, double otherwise) {
  const std::optional<int64_t> rate = section.integer(key, least, 1'000'000'000);
  return rate ? static_cast<double>(*rate) : otherwise;
}

void check_prefix(const std::string& prefix) {
  if (prefix.empty() || prefix.size() > max_prefix_size || printable(prefix) != prefix) {
    throw invalid(R"(must be 1 to {} bytes of printable text, such as "lockstep:")",
                  max_prefix_size);
  }
  if (prefix.find_first_of("{}") != std::string::npos) {
    throw invalid("must hold no brace: it would put every shard's checkpoint in one Cluster slot");
  }
}

std::vector<Duration> read_repeats(const Section& section) {
  constexpr size_t most_repeats = 8;
  constexpr std::string_view key = "second_delete";
  std::vector<Duration> delays = section.durations(key);
  std::erase(delays, 0s);  // The first delete is always made.
  std::ranges::sort(delays);
  delays.erase(std::ranges::unique(delays).begin(), delays.end());
  if (delays.size() > most_repeats) {
    section.fail(
        key, fmt::format("takes at most {} delays: each deletes every key again", most_repeats));
  }
  if (!delays.empty() && delays.back() > 1h) {
    section.fail(key, "must be at most 1h: the checkpoint waits for it");
  }
  return delays;
}

}  // namespace

daemon::SyncOptions read_sync(const Section& top) {
  daemon::SyncOptions options;
  const Section section = top.section("sync");
  section.with_text("prefix", [&](const std::string& prefix) {
    check_prefix(prefix);
    options.prefix = prefix;
  });
  if (section.has("second_delete")) options.repeats = read_repeats(section);
  options.max_deletes_per_second =
      read_rate(section, "max_deletes_per_second", 0, options.max_deletes_per_second);
  options.max_lag = section.duration("max_lag", 1s).value_or(options.max_lag);
  if (const auto most = section.integer("max_indexed_keys", 0, 1'000'000'000)) {
    options.max_indexed_keys = static_cast<size_t>(*most);
  }

  const Section sweep = top.section("sweep");
  daemon::SweepOptions& limits = options.sweep;
  limits.deletes_per_second = read_rate(sweep, "deletes_per_second", 1, limits.deletes_per_second);
  limits.scans_per_second = read_rate(sweep, "scans_per_second", 1, limits.scans_per_second);
  return options;
}

}  // namespace lockstep::config
