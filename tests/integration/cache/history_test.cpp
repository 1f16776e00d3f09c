#include "support/history/history.h"

#include <list>

#include "integration/cache/fixture.h"

namespace lockstep::test {
namespace {

using history::Promise;
using testing::IsEmpty;

class History : public CacheTest {
 protected:
  /// Three processes, each with a writer and four readers, on two rows.
  std::vector<std::string> violations_of(const std::string& strategy, Promise promise) {
    server.cli({"FLUSHALL"});
    database.sql(
        "CREATE OR REPLACE DATABASE history; USE history;"
        "CREATE TABLE counter(id INT PRIMARY KEY, version BIGINT);"
        "INSERT INTO counter VALUES (0, 0), (1, 0)");
    std::list<lab::Process> clients;
    while (clients.size() < 3) {
      clients.emplace_back(
          lab::Command{{HISTORY_CLIENT, strategy, server.url(), database.url() + "/history",
                        folder.file("queue.db"), std::to_string(++seed)}});
    }
    std::string lines;
    int hits = 0;
    for (const lab::Process& process : clients) {
      EXPECT_EQ(process.wait(5min), 0) << process.last_words();
      lines += process.out();
      hits += std::stoi(process.err());
    }
    EXPECT_GT(hits, 0) << "a cache that serves nothing keeps every promise";
    const std::vector<history::Call> calls = history::parse(lines);
    EXPECT_GT(calls.size(), 360);
    return history::violations(calls, promise);
  }

  bool is_caught(const std::string& strategy, Promise promise) {
    return eventually([&] { return !violations_of(strategy, promise).empty(); }, 2min);
  }

  lab::DatabaseServer& database = shared_database();
  int seed = 0;
};

TEST_F(History, FencedReadsSeeEveryWriteThatHasReturned) {
  EXPECT_THAT(violations_of("fenced", Promise::read_your_writes), IsEmpty());
}

TEST_F(History, StrongCallsAreLinearizable) {
  EXPECT_THAT(violations_of("strong", Promise::linearizability), IsEmpty());
}

TEST_F(History, FencedCallsAreCaughtNotBeingLinearizable) {
  EXPECT_TRUE(is_caught("fenced", Promise::linearizability));
}

TEST_F(History, TheClassicStrategiesAreCaught) {
  for (const char* strategy :
       {"db-then-set", "delete-then-db", "db-then-delete", "double-delete"}) {
    EXPECT_TRUE(is_caught(strategy, Promise::read_your_writes)) << strategy;
  }
}

}  // namespace
}  // namespace lockstep::test
