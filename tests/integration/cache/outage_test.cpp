#include "cache/commands.h"
#include "cache/maintenance.h"
#include "integration/cache/fixture.h"
#include "support/proxy.h"

namespace lockstep::test {
namespace {

using Mode = cache::Maintenance::Mode;

/// Its caches reach Redis through a link that can fail.
class Outages : public CacheTest {
 protected:
  Cache cache_behind_link(CacheOptions changed) const {
    changed.redis = "redis://" + link.address().text();
    return Cache(changed);
  }

  void begin_maintenance(Mode mode, Duration length = 1h) {
    const int64_t ends_at = cache::unix_millis() + length / 1ms;
    cache::begin_maintenance(raw, "lockstep:", {mode, ends_at, "back at 3"});
  }

  lab::Proxy link{server.port()};
};

TEST_F(Outages, ReadsGoToTheDatabaseAndWritesToTheQueueUntilRedisIsBack) {
  Cache cache = cache_behind_link(options());
  cache.get("k", load);
  link.refuse();
  const WriteResult result = cache.write({"k"}, sell);
  EXPECT_EQ(result.status, Status::queued);
  EXPECT_EQ(cache.get("k", load), 99);
  EXPECT_EQ(cache.get_plain("plain", load), 99);
  EXPECT_TRUE(cache.try_get<int>("k").lease);
  EXPECT_THROW(cache.write_strong({"k"}, sell), Error);
  EXPECT_EQ(row, 99);

  link.restore();
  EXPECT_TRUE(eventually([&] { return cache.outcome(result) == Queue::Outcome::done; }));
  EXPECT_TRUE(eventually([&] { return cache.get("k", load) == 99 && ttl_of() > 60'000; }));
}

TEST_F(Outages, ACacheStartsWhileRedisIsDownAndFailsAsChosen) {
  link.refuse();
  CacheOptions failing = options();
  failing.on_outage = Outage::fail;
  Cache cache = cache_behind_link(failing);
  EXPECT_THROW(cache.get("k", load), Error);
  EXPECT_THROW(cache.get_plain("k", load), Error);
  EXPECT_THROW(cache.try_get<int>("k"), Error);
  EXPECT_EQ(loads, 0);
}

TEST_F(Outages, TheBreakerKeepsReadsFromASilentRedisButNotDeletes) {
  CacheOptions failing = options();
  failing.on_outage = Outage::fail;
  failing.timeout = 300ms;
  Cache cache = cache_behind_link(failing);
  link.silence();
  const auto read = [&] { cache.get("k", load); };
  for (int i = 0; i < 3; ++i) EXPECT_THROW(read(), Error);
  const auto held_back = testing::Matches(ThrowsMessage<Error>(HasSubstr("breaker is open")));
  EXPECT_TRUE(eventually([&] { return held_back(read); }));
  EXPECT_THAT(cache.invalidate({"k"}).error,
              testing::AllOf(HasSubstr("Redis"), testing::Not(HasSubstr("breaker"))));
}

TEST_F(Outages, LoadsWithoutALeaseAreCapped) {
  CacheOptions capped = options();
  capped.max_unleased_loads = 1;
  Cache cache = cache_behind_link(capped);
  link.refuse();
  auto first = paused_read(cache);
  EXPECT_THAT([&] { cache.get("other", load, {.wait = 10ms}); },
              ThrowsMessage<Error>(HasSubstr("max_unleased_loads")));
  EXPECT_FALSE(cache.try_get<int>("other").lease);
  first.finish();
  EXPECT_EQ(cache.get("other", load), 100);
}

TEST_F(Outages, ALoaderThatHoldsAPlaceDoesNotWaitForAReaderThatNeedsOne) {
  CacheOptions capped = options();
  capped.max_unleased_loads = 1;
  Cache cache = cache_behind_link(capped);
  link.refuse();
  const auto read_inner = [&] { return cache.get("inner", load, {.wait = 20s}); };
  Paused<std::optional<int>> outer([&](const auto& pause) {
    return cache.get("outer", [&] {
      pause();
      return read_inner();
    });
  });
  auto first = std::async(std::launch::async, read_inner);
  auto second = std::async(std::launch::async, read_inner);
  EXPECT_TRUE(eventually([&] { return cache.stats().waits == 1; }));
  EXPECT_EQ(outer.finish(), 100);
  EXPECT_EQ(first.get(), 100);
  EXPECT_EQ(second.get(), 100);
}

TEST_F(Outages, ATagOutOfReachFailsAMissAsChosenAndLeavesNoLease) {
  server.cli({"ACL", "SETUSER", "tagless", "on", ">secret", "+@all", "~k", "~lockstep:*"});
  Cache cache = cache_with([&](CacheOptions& changed) {
    changed.redis = "redis://tagless:secret@" + server.address().text();
    changed.on_outage = Outage::fail;
  });
  EXPECT_THROW(cache.get("k", load, {.tags = {"tag"}}), Error);
  EXPECT_EQ(loads, 0);
  EXPECT_EQ(ttl_of(), -2);
}

TEST_F(Outages, AnOutageOrACutBetweenLeaseAndFillIsNoError) {
  Cache cache = cache_behind_link(options());
  auto cut_off = paused_read(cache);
  link.cut();
  EXPECT_EQ(cut_off.finish(), 100);
  EXPECT_THAT(stored(), StartsWith("ls1 value"));

  cache.invalidate({"k"});
  auto locked_out = paused_read(cache);
  link.refuse();
  EXPECT_EQ(locked_out.finish(), 100);
  EXPECT_GT(ttl_of(), 0);
}

TEST_F(Outages, OutOfMemoryStillHitsAndDeletesAndLeavesNoLease) {
  Cache cache(options());
  cache.get("cached", load);
  auto read = paused_read(cache);
  const Setting full(server, "maxmemory", "1");
  EXPECT_EQ(read.finish(), 100);
  EXPECT_EQ(cache.get("k", load), 100);
  EXPECT_EQ(ttl_of(), -2);
  row = 50;
  EXPECT_EQ(cache.get("cached", load), 100);
  EXPECT_EQ(cache.write({"cached"}, sell).status, Status::done);
  EXPECT_EQ(cache.get("cached", load), 49);
}

TEST_F(Outages, AWrongPasswordIsRefusedAtTheStartAndNotShown) {
  EXPECT_THAT([&] { Cache({.redis = "redis://ann:hunter2@" + server.address().text()}); },
              ThrowsMessage<Error>(testing::Not(HasSubstr("hunter2"))));
}

TEST_F(Outages, MaintenanceBypassesTheCacheWhileDeletesGoOn) {
  Cache cache(options());
  cache.get("k", load);
  begin_maintenance(Mode::bypass);
  EXPECT_TRUE(eventually([&] { return cache.maintenance_notice() == "back at 3"; }));
  row = 50;
  EXPECT_EQ(cache.get("k", load), 50);
  EXPECT_EQ(cache.write_through("k", sell, load).status, Status::done);
  EXPECT_EQ(cache.get("k", load), 49);
  EXPECT_EQ(ttl_of(), -2);

  cache::end_maintenance(raw, "lockstep:");
  EXPECT_TRUE(eventually([&] { return cache.get("k", load) == 49 && ttl_of() > 0; }));
  EXPECT_EQ(cache.maintenance_notice(), std::nullopt);
}

TEST_F(Outages, MaintenanceRefusesReadsFromTheFirstCall) {
  begin_maintenance(Mode::refuse);
  Cache cache(options());
  const auto refused = ThrowsMessage<Error>(HasSubstr("back at 3"));
  EXPECT_THAT([&] { cache.get("k", load); }, refused);
  EXPECT_THAT([&] { cache.get_plain("k", load); }, refused);
  EXPECT_THAT([&] { cache.try_get<int>("k"); }, refused);
  EXPECT_EQ(cache.write_through("k", sell, load).status, Status::done);
  EXPECT_EQ(loads, 0);
}

TEST_F(Outages, MaintenanceOutlastsRedisUntilItsEnd) {
  const int64_t ends_at = cache::unix_millis() + 2000;
  raw.run({"SET", "lockstep:maintenance", {cache::encode_maintenance({Mode::refuse, ends_at})}});
  Cache cache = cache_behind_link(options());
  link.refuse();
  EXPECT_TRUE(eventually([&] { return !cache.maintenance_notice(); }));
  EXPECT_GE(cache::unix_millis(), ends_at);
}

}  // namespace
}  // namespace lockstep::test
