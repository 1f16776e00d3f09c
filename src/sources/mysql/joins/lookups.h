#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/pacer.h"
#include "query/plan.h"
#include "sources/mysql/client/connection.h"

namespace lockstep::joins {

/// Of this process, since it started.
struct LookupTotals {
  uint64_t queries = 0;
  uint64_t values = 0;  ///< Of changed rows, that the queries started from.
  uint64_t rows = 0;    ///< That they found.
  Duration time{};
};

LookupTotals lookup_totals();

/// Runs lookups on the primary, one at a time and at a pace that leaves it room. For one thread.
class Lookups {
 public:
  using Values = std::vector<std::string>;
  using Found = std::function<void(const std::vector<mysql::Row>&)>;

  Lookups(mysql::Options options, size_t max_fan_out, std::stop_token stop);

  /// Hands `found` the rows that `values` lead to on `server`, a page at a time. Returns why it
  /// gave up, or nothing. Throws Error (unavailable) if the server cannot be reached.
  std::string run(const query::Lookup& lookup, std::span<const Values> values,
                  const std::string& server, const Found& found);

 private:
  bool connect_to(const std::string& server);
  bool read_page(const query::Lookup& lookup, std::span<const Values> values, const Found& found);

  mysql::Options options_;
  size_t max_fan_out_;
  std::stop_token stop_;
  Pacer pacer_;
  TimePoint rested_at_;
  std::unique_ptr<mysql::Connection> connection_;
  std::string server_;
};

}  // namespace lockstep::joins
