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

}  // namespace

daemon::SyncOptions read_sync(const Section& top) {
  daemon::SyncOptions options;
  const Section section = top.section("sync");
  section.with_text("prefix", [&](const std::string& prefix) {
    check_prefix(prefix);
    options.prefix = prefix;
  });
  options.second_delete = section.duration("second_delete", 0s).value_or(options.second_delete);
  if (options.second_delete > 1h) {
    section.fail("second_delete", "must be at most 1h: the checkpoint waits for it");
  }
  options.max_deletes_per_second =
      read_rate(section, "max_deletes_per_second", 0, options.max_deletes_per_second);
  options.max_lag = section.duration("max_lag", 1s).value_or(options.max_lag);

  const Section sweep = top.section("sweep");
  daemon::SweepOptions& limits = options.sweep;
  limits.deletes_per_second = read_rate(sweep, "deletes_per_second", 1, limits.deletes_per_second);
  limits.scans_per_second = read_rate(sweep, "scans_per_second", 1, limits.scans_per_second);
  return options;
}

}  // namespace lockstep::config
