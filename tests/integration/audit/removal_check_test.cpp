// Sweeps for cascades that no snapshot has shown.

#include "integration/audit/fixture.h"

namespace lockstep::test {
namespace {

class SweepOfACascade : public OnOneRedis {
 protected:
  /// Runs `change` while no daemon does, and returns the keys that the next one's sweep leaves.
  std::set<std::string> keys_after(const std::string& change) {
    store.sql(
        "CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2);"
        "CREATE TABLE c (n BIGINT UNSIGNED, s VARCHAR(9), p INT, PRIMARY KEY (n, s),"
        " FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE);"
        "INSERT INTO c VALUES (18446744073709551614, 'a', 1), (18446744073709551615, 'a', 2),"
        " (7, 'Ann', 1), (7, 'b', 2)");
    store.more += "[[rule]]\ntable = \"shop.c\"\nkeys = ['c:${n}:${s}', 'c-of:${n}']\n";
    store.sync_settings = "second_delete = 0";
    auto daemon = store.settled_sync(redis);
    store.await_checkpoint();
    daemon->kill();
    for (const char* key :
         {"c:18446744073709551614:a", "c:18446744073709551615:a", "c:7:Ann", "c:7:b", "c-of:7"}) {
      redis.cli({"SET", key, "1"});
    }
    store.sql(change);
    daemon = store.sync({});
    daemon->wait_for_log("sweep finished");
    std::set<std::string> left;
    for (const redis::Reply& key : store.run({"KEYS", "c*"}).elements) left.insert(key.text);
    return left;
  }
};

TEST_F(SweepOfACascade, SparesTheKeysThatNameARowWhichStillExists) {
  EXPECT_THAT(keys_after("DELETE FROM p WHERE id = 1; SET sql_log_bin = 0;"
                         "INSERT INTO c VALUES (7, 'ann', 2)"),
              testing::ElementsAre("c:18446744073709551615:a", "c:7:b"));
}

TEST_F(SweepOfACascade, SparesNoneIfRowsWereAlsoUpdated) {
  EXPECT_THAT(keys_after("BEGIN; DELETE FROM p WHERE id = 1; UPDATE p SET id = 3; COMMIT"),
              testing::IsEmpty());
}

}  // namespace
}  // namespace lockstep::test
