// `lockstep worker` and `lockstep queue`, with a real database and Redis.
#include "base/json.h"
#include "daemon/deferred/applier.h"
#include "integration/queue/fixture.h"
#include "monitor/http/client.h"
#include "sources/mysql/client/connection.h"
#include "support/program.h"

namespace lockstep::test {
namespace {

using lab::Product;
using queue::Outcome;
using testing::HasSubstr;

// `history` shows what ran, and in which order.
constexpr std::string_view schema = R"(
  CREATE TABLE item (id INT PRIMARY KEY, v VARBINARY(20) NOT NULL);
  CREATE TABLE history (n INT AUTO_INCREMENT PRIMARY KEY, what VARBINARY(20));
  CREATE TRIGGER added AFTER INSERT ON item FOR EACH ROW INSERT INTO history (what) VALUES (NEW.v);
  CREATE TRIGGER changed AFTER UPDATE ON item FOR EACH ROW INSERT INTO history (what) VALUES (NEW.v);
  CREATE TRIGGER gone AFTER DELETE ON item FOR EACH ROW INSERT INTO history (what) VALUES ('-');)";

const std::map<std::string, std::string> statements{
    {"put", "INSERT INTO item VALUES (?, ?) ON DUPLICATE KEY UPDATE v = VALUES(v)"},
    {"remove", "DELETE FROM item WHERE id = ?"}};

class WorkerTest : public QueueTest {
 protected:
  [[nodiscard]] Backend backend() const override { return Backend::sqlite; }
  [[nodiscard]] virtual Product product() const { return Product::mariadb; }

  void SetUp() override {
    REQUIRE_SERVER(product());
    QueueTest::SetUp();
    if (IsSkipped()) return;
    database_ = "w" + name_.substr(name_.find('-') + 1);
    shared_database(product()).sql(
        fmt::format("CREATE DATABASE {0}; USE {0}; {1} CREATE USER {0} IDENTIFIED BY 'pw';"
                    "GRANT SELECT, INSERT, UPDATE, DELETE ON item TO {0};"
                    "GRANT CREATE, SELECT, INSERT, DELETE ON lockstep_applied TO {0}",
                    database_, schema));
  }

  [[nodiscard]] std::string database_url() const {
    return fmt::format("mysql://{0}:pw@{1}/{0}", database_,
                       shared_database(product()).address().text());
  }

  [[nodiscard]] std::string config(const lab::RedisServer& redis = shared_redis()) const {
    std::string text = fmt::format(
        "[redis]\nurl = '{}'\nprotect = ['session:*']\n[retry]\nqueue = '{}'\nattempts = 2\n"
        "[worker]\nurl = '{}'\n",
        redis.url(), location(), database_url());
    for (const auto& [name, sql] : statements) {
      text += fmt::format("[[statement]]\nname = '{}'\nsql = '{}'\n", name, sql);
    }
    return text;
  }

  [[nodiscard]] mysql::Connection connect() const {
    return mysql::Connection(
        mysql::options_from_url(shared_database(product()).url() + "/" + database_));
  }

  std::string value_of(std::string_view sql) const { return connect().query(sql).text(); }
  [[nodiscard]] std::string history() const {
    return value_of("SELECT GROUP_CONCAT(what ORDER BY n) FROM history");
  }

  [[nodiscard]] DeferredWrite put(DeferredWrite::Parameter value) const {
    return {"put", {1, std::move(value)}, "item:1", {name_}};
  }

  Json report(std::vector<std::string> words, int status = 0) const {
    words.emplace_back("--json");
    const Program program(words, config());
    EXPECT_EQ(program.wait(), status) << program.last_words();
    return Json::parse(program.out());
  }

  std::string database_;
};

class KilledWorker : public WorkerTest,
                     public testing::WithParamInterface<std::tuple<Backend, Product>> {
 protected:
  [[nodiscard]] Backend backend() const override { return std::get<0>(GetParam()); }
  [[nodiscard]] Product product() const override { return std::get<1>(GetParam()); }
};

// A paused Redis holds the worker between its commit and its acknowledgement.
TEST_P(KilledWorker, PutPutDeleteEndsAsTheLastSaysAndEachRunsOnce) {
  lab::RedisServer redis;
  Program first({"worker"}, config(redis));
  ASSERT_TRUE(reaches(queue_->defer(put("A")), Outcome::done));
  redis.cli({"SET", name_, "A"});
  redis.cli({"CLIENT", "PAUSE", "60000", "WRITE"});
  const Ticket put_b = queue_->defer(put("B"));
  mysql::Connection session = connect();
  ASSERT_TRUE(eventually([&] { return session.query("SELECT v FROM item").text() == "B"; }));
  first.kill();
  redis.cli({"CLIENT", "UNPAUSE"});

  // A row lock holds the next one inside the delete's transaction, with its id recorded.
  const Ticket removal = queue_->defer({"remove", {1}, "item:1", {name_}});
  session.query("START TRANSACTION");
  session.query("SELECT * FROM item FOR UPDATE");
  Program second({"worker"}, config(redis));
  ASSERT_TRUE(settles([&] {
    return value_of(
               "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE "
               "'DELETE FROM item%' AND db = DATABASE()") != "0";
  }));
  second.kill();
  session.query("ROLLBACK");
  EXPECT_EQ(history(), "A,B");

  Program third({"worker"}, config(redis));
  ASSERT_TRUE(reaches(removal, Outcome::done));
  EXPECT_TRUE(reaches(put_b, Outcome::done));
  EXPECT_EQ(history(), "A,B,-");
  EXPECT_EQ(value_of("SELECT COUNT(*) FROM item"), "0");
  EXPECT_EQ(redis.cli({"EXISTS", name_}), "0");
  EXPECT_EQ(third.stop(), 0) << third.last_words();
}

INSTANTIATE_TEST_SUITE_P(, KilledWorker,
                         testing::Values(std::tuple(Backend::sqlite, Product::mariadb),
                                         std::tuple(Backend::sqlite, Product::mysql_8_4),
                                         std::tuple(Backend::rabbitmq, Product::mysql_8_4),
                                         std::tuple(Backend::kafka, Product::mariadb)),
                         [](const auto& one) {
                           return testing::PrintToString(std::get<0>(one.param)) + "_" +
                                  testing::PrintToString(std::get<1>(one.param));
                         });

class Applier : public WorkerTest, public testing::WithParamInterface<Product> {
 protected:
  [[nodiscard]] Product product() const override { return GetParam(); }

  [[nodiscard]] std::unique_ptr<queue::Applier> applier() const {
    return daemon::make_applier({mysql::options_from_url(database_url()), statements}, {});
  }
};

TEST_P(Applier, AnIdAppliesOnceAndAFailureDoesNotUseItUp) {
  const auto one = applier();
  const queue::Entry entry{.id = "p-1", .queued_at = WallClock::now()};
  EXPECT_THAT(error_of([&] { one->apply(entry, put(nullptr)); })->what(),
              HasSubstr("cannot be null"));
  EXPECT_THAT(error_of([&] { one->apply(entry, {"put", {1}}); })->what(), HasSubstr("takes 2"));
  EXPECT_THAT(error_of([&] { one->apply(entry, {"DROP TABLE item"}); })->what(),
              HasSubstr("no [[statement]]"));
  one->apply(entry, put("'); -- \\"));
  applier()->apply(entry, put("again"));
  EXPECT_EQ(history(), "'); -- \\");
}

TEST_P(Applier, OldIdsAreForgottenAndWritesAsOldAreRefused) {
  const auto one = applier();
  connect().query(
      "INSERT INTO lockstep_applied VALUES ('old', NOW() - INTERVAL 32 DAY), "
      "('kept', NOW() - INTERVAL 30 DAY)");
  const auto error = error_of(
      [&] { one->apply({.id = "old", .queued_at = WallClock::now() - 32 * 24h}, put("A")); });
  ASSERT_TRUE(error);
  EXPECT_THAT(error->what(), HasSubstr("over 30 days old"));
  EXPECT_EQ(value_of("SELECT GROUP_CONCAT(id) FROM lockstep_applied"), "kept");
  EXPECT_EQ(history(), "");
}

INSTANTIATE_TEST_SUITE_P(, Applier, testing::Values(Product::mariadb, Product::mysql_8_4),
                         testing::PrintToStringParamName());

TEST_F(WorkerTest, AStatementThatCannotWorkStopsTheStart) {
  for (const auto& [sql, complaint] : {std::pair("TRUNCATE item", "must start with INSERT"),
                                       std::pair("UPDATE item SET w = ?", "Unknown column")}) {
    const Program worker({"worker"},
                         config() + fmt::format("[[statement]]\nname = 'bad'\nsql = '{}'\n", sql));
    EXPECT_EQ(worker.wait(), 78);
    EXPECT_THAT(worker.err(), testing::AllOf(HasSubstr("\"bad\""), HasSubstr(complaint)));
  }
}

TEST_F(WorkerTest, ItServesTheMonitor) {
  const lab::Port port;
  const Program worker({"worker"}, config() + fmt::format("[http]\nlisten = '{}'", port.number()));
  worker.wait_for_log("ready:");
  EXPECT_TRUE(eventually([&] { return monitor::fetch(port.address(), "/readyz").status == 200; }));
  EXPECT_THAT(monitor::fetch(port.address(), "/status.json").body, HasSubstr("\"worker\""));
}

TEST_F(WorkerTest, DeletesSurviveARedisThatRefusesThemAndSpareProtectedKeys) {
  const lab::RedisServer redis;
  redis.cli({"MSET", "u:1", "old", "session:1", "mine"});
  redis.cli({"-n", "2", "HSET", "h", "1", "old", "2", "other"});
  redis.cli({"CONFIG", "SET", "min-replicas-to-write", "1"});
  const Program worker({"worker"}, config(redis));
  const Ticket ticket = store().push(queue::Deletes{{{"u:1"}, {"session:1"}, {"h", "1", 2}}});
  ASSERT_TRUE(reaches(ticket, Outcome::dead));
  worker.wait_for_log("alert dead_letters");
  EXPECT_THAT(browse().at(0).cause, HasSubstr("NOREPLICAS"));

  redis.cli({"CONFIG", "SET", "min-replicas-to-write", "0"});
  ASSERT_TRUE(reaches(ticket, Outcome::done));
  EXPECT_EQ(redis.cli({"EXISTS", "u:1"}), "0");
  EXPECT_EQ(redis.cli({"GET", "session:1"}), "mine");
  EXPECT_EQ(redis.cli({"-n", "2", "HKEYS", "h"}), "2");
}

TEST_F(WorkerTest, TheQueueCommandListsRetriesAndDrops) {
  const Program worker({"worker"}, config());
  const Ticket dead = queue_->defer(put(nullptr));
  const Ticket parked = queue_->defer(put("B"));
  ASSERT_TRUE(reaches(dead, Outcome::dead));

  const Json listed = report({"queue", "list"});
  EXPECT_EQ(listed.at("dead").integer(), 1);
  const Json::Array& messages = listed.at("messages").array();
  ASSERT_EQ(messages.size(), 2);
  EXPECT_EQ(messages[0].at("id").string(), dead.id);
  EXPECT_THAT(messages[0].at("cause").string(), HasSubstr("cannot be null"));
  EXPECT_EQ(messages[1].at("state").string(), "parked");
  EXPECT_EQ(messages[1].at("parameters").dump(), R"([1,"B"])");
  const Program text({"queue", "list", "--limit", "1"}, config());
  EXPECT_EQ(text.wait(), 0);
  EXPECT_THAT(text.out(),
              testing::AllOf(HasSubstr("write put for item:1"), HasSubstr("and 1 more")));

  EXPECT_EQ(Program({"queue", "drop"}, config()).wait(), 2);
  EXPECT_EQ(report({"queue", "drop", "--all", "--dry-run"}).at("dropped").integer(), 1);
  EXPECT_EQ(report({"queue", "drop", parked.id}, 1).at("not_found"), Json(Json::Array{parked.id}));
  EXPECT_EQ(queue_->outcome(dead), Outcome::dead);
  EXPECT_EQ(report({"queue", "retry", dead.id}).at("retried").integer(), 1);
  worker.wait_for_log("became a dead letter", 2);
  EXPECT_EQ(report({"queue", "drop", dead.id}).at("dropped").integer(), 1);
  ASSERT_TRUE(reaches(parked, Outcome::done));
  EXPECT_EQ(history(), "B");
}

TEST(QueueCommand, ItMakesNoQueueFile) {
  const Program list({"queue", "list"}, "[redis]\nurl = '" + shared_redis().url() + "'\n");
  EXPECT_EQ(list.wait(), 0) << list.last_words();
  EXPECT_EQ(list.out(), "0 dead, 0 waiting\n");
  EXPECT_FALSE(exists(list.folder().path() / "lockstep-queue.db"));
}

}  // namespace
}  // namespace lockstep::test
