// Other tools' messages through the program: from a file, and from real brokers into a real Redis.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>

#include "base/random.h"
#include "broker/kafka/cluster.h"
#include "broker/rabbitmq/connection.h"
#include "support/brokers/brokers.h"
#include "support/daemon/shop.h"
#include "support/proxy.h"

namespace lockstep::test {
namespace {

using testing::HasSubstr;

constexpr std::string_view rule = R"(
[[rule]]
table = "shop.u"
keys = ["u:${id}"]
types = ["id int"]
)";

std::string maxwell_insert(int id) {
  return fmt::format(R"({{"database":"shop","table":"u","type":"insert","data":{{"id":{}}}}})", id);
}

TimePoint in_time() { return Clock::now() + 60s; }

TEST(Keys, NeedsNoServerAndGoesOnAfterAMalformedMessage) {
  const lab::TempFolder folder;
  const std::string config = folder.write(
      "lockstep.toml", "[mysql]\nurl = 'mysql://me:${UNSET_PASSWORD}@db'\n" + std::string(rule));
  const lab::Process keys(
      {.words = {program_path(), "keys", "--config", config, "--format", "maxwell"},
       .input = maxwell_insert(1) + "\n{\"cut\":\n" + maxwell_insert(2)});
  EXPECT_EQ(keys.wait(), 1);
  EXPECT_EQ(keys.out(), "u:1\nu:2\n");
  EXPECT_THAT(keys.err(), HasSubstr("stdin:2: would sweep u:${id}: a malformed message"));
}

TEST(Keys, FailsIfItsOutputIsLost) {
  const lab::TempFolder folder;
  const std::string config = folder.write("lockstep.toml", std::string(rule));
  const lab::Process keys({.words = {"sh", "-c", R"(exec "$@" >/dev/full)", "sh", program_path(),
                                     "keys", "--config", config, "--format", "maxwell"},
                           .input = maxwell_insert(1) + "\n" + maxwell_insert(2) + "\n"});
  EXPECT_EQ(keys.wait(), 1);
  EXPECT_THAT(keys.err(), HasSubstr("cannot write the output"));
}

TEST(Keys, SaysWhatIsWrongWithItsArguments) {
  const lab::TempFolder folder;
  const auto refusal = [&](const std::string& format, const std::string& file,
                           std::string_view config, int status) {
    const Program keys({"keys", "--format", format, file}, config);
    EXPECT_EQ(keys.wait(), status);
    return keys.err();
  };
  const std::string wide = folder.write("wide.json", "\xFF\xFE{");
  EXPECT_THAT(refusal("avro", wide, rule, 2), HasSubstr("canal, debezium or maxwell"));
  EXPECT_THAT(refusal("canal", wide, rule, 2), HasSubstr("UTF-16"));
  EXPECT_THAT(refusal("canal", folder.file("none"), rule, 2), HasSubstr("No such file"));
  EXPECT_THAT(refusal("canal", wide, "[[rule]]\ntable='a.b'\nkeys='k'\ntypes='id number'", 78),
              HasSubstr("lockstep.toml:4"));
}

/// A worker with a Redis of its own, and no database unless `rules` adds one.
class Worker : public testing::Test {
 protected:
  void start(const std::string& source, std::string_view format) {
    config = folder.write(
        "lockstep.toml", fmt::format("[source]\n{}\nformat = '{}'\n[redis]\nurl = 'redis://{}'\n"
                                     "[sync]\nsecond_delete = '{}'\n{}",
                                     source, format, proxy.address().text(), second_delete, rules));
    restart();
  }

  void restart() {
    worker.emplace(std::vector<std::string>{"worker", "--config", config, "--from-now"});
    worker->wait_for_log("ready:");
  }

  void cache(const std::vector<std::string>& keys) {
    for (const std::string& key : keys) redis.cli({"SET", key, "old"});
  }
  bool has(const std::string& key) { return redis.cli({"EXISTS", key}) == "1"; }
  bool loses(const std::string& key) {
    return eventually([&] { return !has(key); }, 60s);
  }

  /// `good` must delete u:1.
  void expect_to_outlive_a_bad_message(const std::function<void(const std::string&)>& send,
                                       const std::string& good) {
    cache({"u:1", "u:2", "u:settings"});
    send(good);
    ASSERT_TRUE(loses("u:1")) << worker->err();
    EXPECT_TRUE(has("u:2"));

    send(std::string(200, '['));
    worker->wait_for_log("sweep finished");
    EXPECT_FALSE(has("u:2"));
    EXPECT_TRUE(has("u:settings"));
    const Program letters({"queue", "list", "--config", config});
    letters.wait();
    EXPECT_THAT(letters.out(), HasSubstr("nested deeper than 128 levels"));

    await_save(redis);
    cache({"u:1"});
    send(good);
    EXPECT_TRUE(loses("u:1"));
  }

  lab::TempFolder folder;
  lab::RedisServer redis;
  lab::Proxy proxy{redis.port()};
  std::string name = "changes-" + random_token(4);
  std::string second_delete = "100ms";
  std::string rules{rule};
  std::string config;
  std::optional<Program> worker;
};

class KafkaWorker : public Worker {
 protected:
  void SetUp() override {
    SKIP_UNLESS_INSTALLED(KafkaBroker::is_installed(), "Kafka");
    static KafkaBroker broker;
    broker.start();
    const std::string url = "kafka://" + broker.address().text();
    source = fmt::format("url = '{0}'\ntopics = '{1}'\ngroup = '{1}'", url, name);
    client.emplace(RD_KAFKA_PRODUCER, kafka::Options(parse_url(url, 0), {}), kafka::Settings());
    kafka::ensure_topics(*client, std::array{kafka::NewTopic{name, 1}}, in_time());
  }

  /// An empty message goes as a tombstone.
  void send(std::string message) {
    ASSERT_EQ(rd_kafka_produce(client->topic(name).get(), 0, RD_KAFKA_MSG_F_COPY,
                               message.empty() ? nullptr : message.data(), message.size(), "key", 3,
                               nullptr),
              0);
    client->check(rd_kafka_flush(client->get(), 60'000), "produce");
  }

  std::string source;
  std::optional<kafka::Client> client;
};

TEST_F(KafkaWorker, AppliesDebeziumsMessagesAndBuriesABadOne) {
  start(source, "debezium");
  send("");
  expect_to_outlive_a_bad_message(
      [&](const std::string& message) { send(message); },
      R"({"before":{"id":1},"after":null,"source":{"db":"shop","table":"u"},"op":"d"})");
}

TEST_F(KafkaWorker, TakesTheTypesThatMessagesLackFromTheDatabase) {
  shared_database().sql(
      "CREATE DATABASE typed; CREATE TABLE typed.u (day DATE, price DECIMAL(6,2))");
  rules = "[mysql]\nurl = '" + shared_database().url() +
          "'\n[[rule]]\ntable = 'typed.u'\nkeys = 'u:${day}:${price}'";
  start(source, "debezium");
  cache({"u:1970-01-02:12.50", "u:1970-01-03:12.50"});
  send(R"({"after":{"day":1,"price":"BOI="},"source":{"db":"typed","table":"u"},"op":"c"})");
  EXPECT_TRUE(loses("u:1970-01-02:12.50"));
  await_save(redis);
  EXPECT_TRUE(has("u:1970-01-03:12.50"));

  // The DDL's message goes to another worker. Whichever type this row is read by, its key must go.
  shared_database().sql("ALTER TABLE typed.u MODIFY price DECIMAL(7,3)");
  cache({"u:1970-01-02:1.250"});
  send(R"({"after":{"day":1,"price":"BOI="},"source":{"db":"typed","table":"u"},"op":"c"})");
  EXPECT_TRUE(eventually([&] { return worker->count_in_log("has changed its type") > 0; }, 5min));
  EXPECT_TRUE(loses("u:1970-01-02:1.250"));
}

class RabbitWorker : public Worker {
 protected:
  void SetUp() override {
    SKIP_UNLESS_INSTALLED(RabbitBroker::is_installed(), "RabbitMQ");
    static RabbitBroker broker;
    broker.start();
    const std::string url = broker.url().substr(0, broker.url().find('?'));
    link.emplace(parse_url(url, 0).hosts.front().port);
    source = fmt::format("url = 'amqp://lockstep:{}@{}'\nqueue = '{}'", Broker::password,
                         link->address().text(), name);
    connection.emplace(rabbitmq::read_options(url, {}), rabbitmq::Heartbeats::none, in_time());
    connection->declare(name, in_time());
  }

  void send(const std::string& message) {
    connection->send(name, {.value = message}, true, in_time());
    connection->await_confirms(in_time());
  }

  /// Kills the worker, and counts the messages that it leaves to the next.
  uint32_t left_after_a_kill() {
    worker->kill();
    EXPECT_TRUE(eventually([&] { return connection->declare(name, in_time()).consumers == 0; }));
    return connection->declare(name, in_time()).ready;
  }

  std::string source;
  std::optional<lab::Proxy> link;  // The worker's, to the broker.
  std::optional<rabbitmq::Connection> connection;
};

TEST_F(RabbitWorker, AppliesCanalsMessagesAndBuriesABadOne) {
  start(source, "canal");
  expect_to_outlive_a_bad_message(
      [&](const std::string& message) { send(message); },
      R"({"database":"shop","table":"u","isDdl":false,"type":"DELETE","data":[{"id":"1"}]})");
}

TEST_F(RabbitWorker, AcknowledgesOnlyAfterTheSecondDeleteAndRestartsWithoutASweep) {
  second_delete = "1h";
  start(source, "maxwell");
  cache({"u:1", "u:2"});
  send(maxwell_insert(1));
  ASSERT_TRUE(loses("u:1"));
  await_save(redis);
  EXPECT_EQ(left_after_a_kill(), 1);

  cache({"u:1"});
  second_delete = "100ms";
  start(source, "maxwell");
  EXPECT_TRUE(loses("u:1"));
  EXPECT_TRUE(eventually(
      [&] {
        await_save(redis);
        if (left_after_a_kill() == 0) return true;
        restart();
        return false;
      },
      2min));
  EXPECT_TRUE(has("u:2"));
}

TEST_F(RabbitWorker, AShardThatWasUnreachableGetsItsMessagesAgain) {
  start(source, "maxwell");
  cache({"u:1", "u:2"});
  await_save(redis);
  proxy.refuse();
  worker->wait_for_log("is down");
  send(maxwell_insert(1));
  ASSERT_TRUE(eventually([&] { return connection->declare(name, in_time()).ready == 0; }));
  proxy.restore();
  EXPECT_TRUE(loses("u:1"));
  await_save(redis);
  EXPECT_TRUE(has("u:2"));
}

TEST_F(RabbitWorker, OutlastsAnOutageOfTheBrokerWithoutASweep) {
  start(source, "maxwell");
  cache({"u:1", "u:2"});
  link->refuse();
  worker->wait_for_log("waiting for RabbitMQ");
  send(maxwell_insert(1));
  link->restore();
  EXPECT_TRUE(loses("u:1"));
  await_save(redis);
  EXPECT_TRUE(has("u:2"));
  EXPECT_THAT(worker->err(), testing::Not(HasSubstr(std::string(Broker::password))));
}

TEST_F(RabbitWorker, ARedisThatWasRewoundIsSweptEvenIfNoWorkerSawIt) {
  start(source, "maxwell");
  cache({"u:1", "u:settings"});
  await_save(redis);
  redis.cli({"SAVE"});
  send(maxwell_insert(1));
  ASSERT_TRUE(loses("u:1"));
  await_save(redis);
  left_after_a_kill();
  while (const auto left = connection->get(name, in_time()))
    connection->acknowledge({&left->tag, 1});

  redis.kill();
  redis.start();
  ASSERT_TRUE(has("u:1"));
  restart();
  EXPECT_TRUE(loses("u:1"));
  EXPECT_TRUE(has("u:settings"));
}

TEST_F(Worker, OutlastsRabbitMqsConsumerTimeout) {
  SKIP_UNLESS_INSTALLED(RabbitBroker::is_installed(), "RabbitMQ");
  RabbitBroker broker("consumer_timeout = 1000");
  broker.start();
  const std::string url = broker.url().substr(0, broker.url().find('?'));
  rabbitmq::Connection connection(rabbitmq::read_options(url, {}), rabbitmq::Heartbeats::none,
                                  in_time());
  connection.declare(name, in_time());
  second_delete = "1h";  // Like a shard that is down, this holds the acknowledgement back.
  start(fmt::format("url = '{}'\nqueue = '{}'", url, name), "maxwell");
  connection.send(name, {.value = maxwell_insert(1)}, true, in_time());
  connection.await_confirms(in_time());
  worker->wait_for_log("timed out");
  cache({"u:1"});
  EXPECT_TRUE(loses("u:1")) << worker->err();
}

}  // namespace
}  // namespace lockstep::test
