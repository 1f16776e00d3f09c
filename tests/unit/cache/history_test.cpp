#include "support/history/history.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "lockstep/error.h"

namespace lockstep::history {
namespace {

size_t count(std::string_view lines, Promise promise) {
  return violations(parse(lines), promise).size();
}

/// The definition: some order of the calls respects both the clock and the row.
bool has_valid_order(const std::vector<Call>& calls, int64_t version = 0) {
  for (size_t i = 0; i < calls.size(); ++i) {
    const Call& next = calls[i];
    if (next.version != version + (next.kind == Call::Kind::write ? 1 : 0)) continue;
    if (std::ranges::any_of(calls, [&](const Call& call) { return call.end < next.start; }))
      continue;
    std::vector<Call> rest = calls;
    rest.erase(rest.begin() + static_cast<ptrdiff_t>(i));
    if (has_valid_order(rest, next.version)) return true;
  }
  return calls.empty();
}

TEST(HistoryChecker, TellsThePromisesApart) {
  EXPECT_EQ(count("write a 1 0 10\nread a 0 5 20\nread b 0 11 12\n", Promise::linearizability), 0);
  EXPECT_EQ(count("write a 1 0 10\nread a 0 11 20\n", Promise::read_your_writes), 1);
  EXPECT_EQ(count("read a 1 0 1\nwrite a 1 2 3\nread a 7 4 5", Promise::read_your_writes), 2);
  const std::string_view flicker = "write a 1 0 10\nread a 1 1 2\nread a 0 3 4\n";
  EXPECT_EQ(count(flicker, Promise::read_your_writes), 0);
  EXPECT_EQ(count(flicker, Promise::linearizability), 1);
  EXPECT_THROW(parse("read a 1 2"), Error);
}

TEST(HistoryChecker, AgreesWithASearchThroughAllOrders) {
  std::mt19937 random(1);
  const auto below = [&](unsigned limit) { return static_cast<int64_t>(random() % limit); };
  int valid = 0;
  for (int round = 0; round < 3000; ++round) {
    std::vector<Call> calls;
    for (int i = 1; i <= 6; ++i) {
      const int64_t start = below(10);
      const bool writes = i <= 3;
      calls.push_back({writes ? Call::Kind::write : Call::Kind::read, "k", writes ? i : below(4),
                       start, start + below(8)});
    }
    const bool expected = has_valid_order(calls);
    ASSERT_EQ(violations(calls, Promise::linearizability).empty(), expected) << "round " << round;
    valid += expected ? 1 : 0;
  }
  EXPECT_THAT(valid, testing::AllOf(testing::Gt(100), testing::Lt(2900)));
}

}  // namespace
}  // namespace lockstep::history
