#include <filesystem>
#include <fstream>

#include "integration/cache/fixture.h"
#include "queue/store.h"

namespace lockstep::test {
namespace {

using Outcome = Queue::Outcome;
const std::string intents = "lockstep:intent1:{k}";

class Write : public CacheTest {
 protected:
  bool comes_to(const WriteResult& result, Outcome outcome) {
    return eventually([&] { return cache.outcome(result) == outcome; });
  }

  /// A Cache that never consumes the queue.
  Cache producer() {
    return cache_with([](CacheOptions& changed) {
      changed.timeout = 500ms;
      changed.retry_attempts = 0;
    });
  }

  Cache cache{options()};
};

TEST_F(Write, DeletesAfterTheCommit) {
  const WriteResult result = cache.write({"k", "missing"}, [&] {
    cache.get("k", load);
    sell();
  });
  EXPECT_EQ(result.status, Status::done);
  EXPECT_EQ(cache.outcome(result), Outcome::done);
  EXPECT_EQ(cache.get("k", load), 99);
}

TEST_F(Write, EveryKindDeletesAfterACommitWhoseOutcomeIsUnknown) {
  const auto commit = [&] {
    raw.run({"SET", "k", {"old"}}).check();
    throw std::runtime_error("connection lost");
  };
  const std::vector<std::function<void()>> writes = {
      [&] { cache.write({"k"}, commit); }, [&] { cache.write_through("k", commit, load); },
      [&] { cache.write_async({"k"}, commit); },
      [&] { cache.write_double_delete({"k"}, commit, 1ms); },
      [&] { cache.write_strong({"k"}, commit); }};
  for (const auto& write : writes) {
    EXPECT_THAT(write, ThrowsMessage<std::runtime_error>("connection lost"));
    EXPECT_TRUE(eventually([&] { return ttl_of() == -2; }));
  }
  EXPECT_GT(ttl_of(intents), 0) << "the commit may still land, so its intent must stay";
}

TEST_F(Write, WriteThroughLeavesTheNewValueAndNeverAnOlderOne) {
  Paused<WriteResult> first([&](const auto& pause) {
    return cache.write_through("k", sell, [&] {
      const std::optional<int> value = load();
      pause();
      return value;
    });
  });
  cache.write_through("k", sell, load);
  EXPECT_THAT(stored(), testing::EndsWith("\n98"));
  EXPECT_EQ(first.finish().status, Status::done);
  EXPECT_THAT(stored(), testing::EndsWith("\n98"));
}

TEST_F(Write, AFailedLoadDoesNotFailAWriteThrough) {
  cache.get("k", load);
  const WriteResult result = cache.write_through(
      "k", sell, []() -> std::optional<int> { throw std::runtime_error("no connection"); });
  EXPECT_EQ(result.status, Status::done);
  EXPECT_EQ(result.error, "no connection");
  EXPECT_EQ(ttl_of(), -2);
}

TEST_F(Write, AnAsynchronousWriteReturnsWhileRedisIsFrozen) {
  cache.get("k", load);
  server.process().pause();
  const WriteResult result = cache.write_async({"k"}, sell);
  EXPECT_EQ(result.status, Status::queued);
  EXPECT_EQ(cache.outcome(result), Outcome::pending);
  server.process().resume();
  EXPECT_TRUE(comes_to(result, Outcome::done));
  EXPECT_EQ(cache.get("k", load), 99);
}

TEST_F(Write, ADoubleDeleteRemovesWhatWasRefilledBeforeTheCommit) {
  cache.get_plain("k", load);
  const WriteResult result = cache.write_double_delete({"k"}, [&] {
    EXPECT_EQ(ttl_of(), -2);
    cache.get_plain("k", load);
    sell();
  });
  EXPECT_TRUE(comes_to(result, Outcome::done));
  EXPECT_EQ(cache.get_plain("k", load), 99);
}

TEST_F(Write, ASecondDeleteWaitsForThisProcessesSlowLoad) {
  Cache alone = cache_with([&](CacheOptions& changed) {
    changed.queue = open_sqlite_queue(folder.file("unconsumed.db"));
    changed.retry_attempts = 0;
  });
  Paused<std::optional<int>> read([&](const auto& pause) {
    return alone.get_plain("k", [&] {
      const std::optional<int> value = load();
      pause();
      return value;
    });
  });
  const WriteResult held = alone.write_double_delete({"k"}, sell, 1ms);
  const WriteResult later = alone.write_double_delete({"other"}, [] {}, 50ms);
  EXPECT_TRUE(eventually([&] { return alone.outcome(later) == Outcome::done; }));
  EXPECT_EQ(alone.outcome(held), Outcome::pending);
  EXPECT_EQ(read.finish(), 100);
  EXPECT_TRUE(eventually([&] { return alone.outcome(held) == Outcome::done; }));
  EXPECT_EQ(alone.get_plain("k", load), 99);
}

TEST_F(Write, TheDestructorFinishesNearDeletesAndHandsOverFarOnes) {
  WriteResult far;
  {
    Cache leaving = producer();
    leaving.write_double_delete({"k"}, [&] { cache.get("k", load); }, 200ms);
    far = leaving.write_double_delete({"far"}, [&] { cache.get("far", load); }, 1h);
  }
  EXPECT_EQ(ttl_of(), -2);
  EXPECT_GT(ttl_of("far"), 0);
  EXPECT_EQ(cache.outcome(far), Outcome::pending);
}

TEST_F(Write, DelayedDeletesSurviveAKilledProcess) {
  for (const std::string role : {"die-after-async", "die-after-double"}) {
    cache.get("k", load);
    {
      const Setting refusing = refuse_writes(server);
      EXPECT_EQ(lab::Process(client(role)).wait(), 128 + SIGKILL);
      EXPECT_GT(ttl_of(), 0);
    }
    EXPECT_TRUE(eventually([&] { return ttl_of() == -2; })) << role;
  }
}

TEST_F(Write, ARefusedDeleteIsQueuedAndRetriedWithTheDefaultSetUp) {
  const InFolder here(folder);
  Cache plain({.redis = server.url() + "/3"});
  EXPECT_TRUE(std::filesystem::exists(
      folder.file("lockstep-queue-127-0-0-1-" + std::to_string(server.port()) + "-3.db")));

  plain.get("k", load);
  WriteResult result;
  {
    const Setting refusing = refuse_writes(server);
    result = plain.write({"k"}, sell);
  }
  EXPECT_EQ(result.status, Status::queued);
  EXPECT_THAT(result.error, HasSubstr("NOREPLICAS"));
  EXPECT_TRUE(eventually([&] { return plain.outcome(result) == Outcome::done; }));
  EXPECT_EQ(plain.get("k", load), 99);
  EXPECT_EQ(plain.stats().queued_writes, 1);
}

TEST_F(Write, InAReadOnlyFolderItReadsAndRetriesDeletesFromMemory) {
  const InFolder here(folder);
  std::filesystem::current_path("/proc");  // Not even root can make a file there.
  Cache plain({.redis = server.url(), .timeout = 30s});
  EXPECT_EQ(plain.get("k", load), 100);
  {
    const Setting refusing = refuse_writes(server);
    server.cli({"CONFIG", "RESETSTAT"});
    const WriteResult result = plain.write({"k"}, sell);
    EXPECT_EQ(result.status, Status::failed);
    EXPECT_THAT(result.error, HasSubstr("set CacheOptions::queue"));
    EXPECT_TRUE(eventually([&] {
      return testing::Value(server.cli({"INFO", "errorstats"}),
                            testing::ContainsRegex("NOREPLICAS:count=([2-9]|[1-9][0-9])"));
    }));
  }
  EXPECT_TRUE(eventually([&] { return plain.get("k", load) == 99; }));
  EXPECT_EQ(plain.stats().failed_deletes, 1);
}

TEST_F(Write, ADefaultQueueThatIsDamagedIsStillAnError) {
  const InFolder here(folder);
  std::ofstream("lockstep-queue-127-0-0-1-" + std::to_string(server.port()) + "-0.db")
      << std::string(4096, 'x');
  EXPECT_THROW(Cache({.redis = server.url()}), Error);
}

TEST_F(Write, TheApplicationLearnsOfADeadLetter) {
  Cache brief = cache_with([&](CacheOptions& changed) {
    changed.timeout = 500ms;
    changed.queue = open_sqlite_queue(folder.file("brief.db"));
    changed.retry_attempts = 1;
  });
  const Setting refusing = refuse_writes(server);
  const WriteResult result = brief.write({"k"}, sell);
  EXPECT_TRUE(eventually([&] { return brief.outcome(result) == Outcome::dead; }));
}

class FullStore : public queue::Store {
  [[noreturn]] static void fail() { throw Error(Error::Kind::unavailable, "the queue is full"); }
  Ticket push(const queue::Message&) override { fail(); }
  void keep_dead_letter(const queue::Entry&) override { fail(); }
  Outcome outcome(const Ticket&) override { fail(); }
  void cancel(const Ticket&) override { fail(); }
  std::unique_ptr<queue::Consumer> consume(queue::Kind) override { fail(); }
  void browse(const Visitor&) override { fail(); }
  size_t revive(const Filter&) override { fail(); }
  size_t drop(const Filter&) override { fail(); }
  queue::Stats stats() override { fail(); }
};

TEST_F(Write, WithAFullQueueItSaysFailedAndStillDoesWhatItCan) {
  queue = std::make_shared<Queue>(std::make_unique<FullStore>());
  {
    Cache full = producer();
    EXPECT_EQ(full.write_async({"other"}, sell).status, Status::failed);
    const auto refill = [&] { cache.get("k", load); };
    EXPECT_EQ(full.write_double_delete({"k"}, refill, 1h).status, Status::failed);

    const Setting refusing = refuse_writes(server);
    const WriteResult result = full.write({"other"}, sell);
    EXPECT_EQ(result.status, Status::failed);
    EXPECT_THAT(result.error, testing::AllOf(HasSubstr("NOREPLICAS"), HasSubstr("is full")));
    EXPECT_EQ(full.outcome(result), Outcome::dropped);
    EXPECT_EQ(full.stats().failed_writes, 3);
  }
  EXPECT_EQ(ttl_of(), -2);
}

TEST_F(Write, ReadersPauseUntilEveryStrongWriterIsDone) {
  cache.get("k", load);
  Paused<WriteResult> slow([&](const auto& pause) {
    return cache.write_strong({"k"}, [&] {
      pause();
      sell();
    });
  });
  cache.write_strong({"k"}, sell);
  auto read = std::async(std::launch::async, [&] { return cache.get("k", load); });
  EXPECT_TRUE(eventually([&] { return cache.stats().waits == 1; }));
  EXPECT_EQ(slow.finish().status, Status::done);
  EXPECT_EQ(read.get(), 98);
  EXPECT_EQ(ttl_of(intents), -2);
}

TEST_F(Write, TheWatchdogExtendsTheIntentOfASlowCommit) {
  Cache brief = cache_with([](CacheOptions& changed) { changed.intent = 1s; });
  brief.write_strong({"k"}, [&] {
    const auto deadline = [&] { return raw.run({"ZRANGE", intents, {0, 0, "WITHSCORES"}}); };
    const std::string first = deadline().elements.at(1).text;
    EXPECT_TRUE(eventually([&] { return deadline().elements.at(1).text > first; }));
  });
}

TEST_F(Write, TheIntentOfAKilledWriterExpires) {
  EXPECT_EQ(lab::Process(client("die-committing")).wait(), 128 + SIGKILL);
  EXPECT_NE(ttl_of(intents), -1);
  EXPECT_EQ(cache.get("k", load), 100);
  EXPECT_THAT(stored(), StartsWith("ls1 value"));
}

TEST_F(Write, AStrongWriteIsNotCommittedWithoutItsIntentOrItsDelete) {
  const auto refused = ThrowsMessage<Error>(HasSubstr("roll it back"));
  {
    const Setting full(server, "maxmemory", "1");
    EXPECT_THAT([&] { cache.write_strong({"k"}, sell); }, refused);
  }
  server.cli({"ACL", "SETUSER", "default", "-unlink"});
  EXPECT_THAT([&] { cache.write_strong({"k"}, sell); }, refused);
  server.cli({"ACL", "SETUSER", "default", "+unlink"});
  EXPECT_EQ(row, 100);
  EXPECT_EQ(ttl_of(intents), -2);
}

TEST_F(Write, AStrongWriteWhoseLastDeleteFailsLeavesItsIntent) {
  const WriteResult result =
      cache.write_strong({"k"}, [&] { server.cli({"ACL", "SETUSER", "default", "-unlink"}); });
  server.cli({"ACL", "SETUSER", "default", "+unlink"});
  EXPECT_EQ(result.status, Status::queued);
  EXPECT_GT(ttl_of(intents), 0);
}

}  // namespace
}  // namespace lockstep::test
