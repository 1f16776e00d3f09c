// What only this library has of reads inside a transaction. The conformance suite has the rest.

#include "cache/entry.h"
#include "integration/cache/fixture.h"

namespace lockstep::test {
namespace {

class Snapshots : public CacheTest {
 protected:
  static ReadOptions opened_now() { return {.snapshot_opened = Clock::now()}; }

  Cache cache{options()};
};

TEST_F(Snapshots, TheLeaseOfASecondTransactionFills) {
  EXPECT_FALSE(cache.try_get<int>("k", opened_now()).lease.fill(load()));
  EXPECT_TRUE(cache.try_get<int>("k", opened_now()).lease);  // Dropping it leaves the mark.
  EXPECT_TRUE(cache.try_get<int>("k", opened_now()).lease.fill(load()));
  EXPECT_EQ(cache.try_get<int>("k", opened_now()).value, 100);
}

TEST_F(Snapshots, AnEntryThatIsDueIsHitAndNotRefreshed) {
  const std::string token(cache::token_length, 'a');
  const std::string entry = cache::encode_entry({cache::Kind::value, token, 1}, "7");
  raw.run({"SET", "k", {entry}}).check();
  EXPECT_EQ(cache.get("k", load, {.refresh_ahead = 1min, .snapshot_opened = Clock::now()}), 7);
  EXPECT_EQ(stored(), entry);
}

TEST_F(Snapshots, NothingIsLeftInAPlainKeyOrWithoutFills) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(cache.get_plain("k", load, opened_now()), 100);
    EXPECT_EQ(cache.get("k", load, {.fill = false, .snapshot_opened = Clock::now()}), 100);
  }
  EXPECT_EQ(ttl_of(), -2);
}

TEST_F(Snapshots, AMarkNamesItsTagWithTheEscapedPrefix) {
  Cache spaced = cache_with([](CacheOptions& changed) { changed.prefix = "my app:"; });
  spaced.get("k", load, opened_now());
  EXPECT_THAT(stored(), HasSubstr(" 0 my%20app:never=0000"));
  spaced.get("k", load, opened_now());
  EXPECT_THAT(stored(), testing::EndsWith("\n100"));
}

}  // namespace
}  // namespace lockstep::test
