#include <map>

#include "integration/cache/fixture.h"

/// Can only be moved, and counts how often it is decoded.
struct Counted {
  std::unique_ptr<int> number;
  static inline std::atomic<int> decodes = 0;
};

template <>
struct lockstep::Codec<Counted> {
  static std::string encode(const Counted& value) { return std::to_string(*value.number); }
  static Counted decode(const std::string& bytes) {
    ++Counted::decodes;
    return {std::make_unique<int>(std::stoi(bytes))};
  }
};

namespace lockstep::test {
namespace {

class Codecs : public CacheTest {
 protected:
  static std::optional<std::string> load_text() { return "of an earlier deploy"; }

  Cache cache{options()};
};

TEST_F(Codecs, AnEntryThatNoLongerDecodesIsLoadedAnew) {
  cache.get("k", load_text);
  EXPECT_EQ(cache.get("k", load), 100);
  EXPECT_EQ(cache.get("k", load), 100);
  const CacheStats stats = cache.stats();
  EXPECT_EQ(std::tuple(stats.undecodable_values, stats.hits, loads.load()), std::tuple(1, 1, 1));
}

TEST_F(Codecs, TryGetLeasesAnEntryThatNoLongerDecodes) {
  cache.get("k", load_text);
  Lookup<int> found = cache.try_get<int>("k");
  EXPECT_FALSE(found.hit);
  EXPECT_TRUE(found.lease.fill(load()));
}

TEST_F(Codecs, APlainKeyThatDoesNotDecodeIsLeftToItsOwner) {
  cache.get_plain("k", load_text);
  EXPECT_EQ(cache.get_plain("k", load), 100);
  EXPECT_EQ(stored(), load_text());
}

TEST_F(Codecs, AHitIsDecodedOnce) {
  const auto load_counted = [] { return std::optional(Counted{std::make_unique<int>(1)}); };
  const auto load_none = [](const Keys&) { return std::map<std::string, Counted>(); };
  cache.get("k", load);
  Counted::decodes = 0;
  EXPECT_EQ(*cache.get("k", load_counted)->number, 100);
  EXPECT_EQ(*cache.get_many(Keys{"none", "k"}, std::identity(), load_none).at("k").number, 100);
  EXPECT_EQ(Counted::decodes, 2);
}

TEST_F(Codecs, WithReadsOffTheLoadedValueIsReturnedAndNotTheDecodedOne) {
  const auto load_all = [](const Keys&) { return std::map<std::string, int>{{"k", 99}}; };
  cache.get("k", load);
  cache.enable_reads(false);
  sell();
  EXPECT_EQ(cache.get("k", load), 99);
  EXPECT_EQ(cache.get_many(Keys{"k"}, std::identity(), load_all).at("k"), 99);
}

}  // namespace
}  // namespace lockstep::test
