#include "sources/mysql/stream/prepared_xa.h"

#include <gmock/gmock.h>

namespace lockstep::stream {
namespace {

TEST(PreparedXa, TradesTooManyKeysForASweepOfTheirRules) {
  PreparedXa xa;
  const std::string half(PreparedXa::max_key_bytes / 2, 'k');
  for (const rules::RuleIndex rule : {1U, 2U}) {
    xa.current().keys.add({.name = half, .rule = rule});
    xa.bound_current();
    xa.prepare({.global = std::to_string(rule)});
  }
  EXPECT_EQ(xa.take({.global = "1"})->keys.size(), 1);
  const change::Batch traded = xa.take({.global = "2"}).value();
  EXPECT_TRUE(traded.keys.empty());
  EXPECT_EQ(traded.sweeps.at(0).cause, rules::SweepCause::xa);
  EXPECT_THAT(traded.sweeps.at(0).rules, testing::ElementsAre(2));
}

TEST(PreparedXa, AForgottenTransactionMayHaveWork) {
  PreparedXa xa;
  for (size_t i = 0; i <= PreparedXa::max_transactions; ++i)
    xa.prepare({.global = std::to_string(i)});
  EXPECT_TRUE(xa.may_have_work({.global = "0"}));
  EXPECT_FALSE(xa.take({.global = "0"}));
  EXPECT_FALSE(xa.may_have_work({.global = "1"}));
}

}  // namespace
}  // namespace lockstep::stream
