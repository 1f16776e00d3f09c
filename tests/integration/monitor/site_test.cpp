#include "integration/monitor/site.h"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include "base/json.h"
#include "monitor/history.h"
#include "monitor/watches.h"
#include "support/program.h"

namespace lockstep::test {
namespace {

using monitor::SyncSnapshot;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

/// What the server sends for `request`, until it closes the connection.
std::string raw_answer(const Site& site, std::string_view request) {
  const lab::Descriptor socket = lab::connect_to_loopback(site.address().port);
  send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
  std::string answer;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = read(socket.get(), buffer.data(), buffer.size())) > 0;) {
    answer.append(buffer.data(), size);
  }
  return answer;
}

TEST(Listen, IsOnLoopbackUnlessAHostIsNamed) {
  for (const char* text : {"9464", ":9464", " 127.0.0.1:9464 "}) {
    EXPECT_EQ(monitor::parse_listen(text).text(), "127.0.0.1:9464");
  }
  EXPECT_EQ(monitor::parse_listen("0.0.0.0:80").text(), "0.0.0.0:80");
  EXPECT_EQ(monitor::parse_listen("[::1]:80").host, "::1");
  for (const char* text : {"", ":", "0", "65536", "localhost", "a:b", "/run/x", "http://a:80"}) {
    EXPECT_THROW(monitor::parse_listen(text), Error) << text;
  }
}

TEST(Readiness, FailsOnLagAShardOrAStartWhileHealthHolds) {
  Site site;
  EXPECT_EQ(site.get("/readyz").status, 200);
  const auto expect_unready = [&](const Site::Change& change, const char* reason) {
    site.change([](SyncSnapshot& daemon) { daemon = healthy_daemon(); });
    site.change(change);
    EXPECT_EQ(site.get("/readyz").status, 503);
    EXPECT_THAT(site.get("/readyz").body, HasSubstr(reason));
    EXPECT_THAT(site.get("/metrics").body, HasSubstr("\nlockstep_ready 0\n"));
    EXPECT_EQ(site.get("/healthz").status, 200);
  };
  expect_unready([](SyncSnapshot& daemon) { daemon.status.lag = 31s; }, "lag is 31s");
  expect_unready([](SyncSnapshot& daemon) { daemon.status.shards[0].up = false; }, "redis-1:6379");
  expect_unready([](SyncSnapshot& daemon) { daemon.status = {}; }, "still connecting");

  site.change([](SyncSnapshot& daemon) { daemon.status = {daemon::Status::State::standby}; });
  EXPECT_EQ(site.get("/readyz").status, 200);
}

TEST(Readiness, OfAWorkerIsThatOfItsQueue) {
  EXPECT_THAT(monitor::Snapshot{.queue = {.up = true}}.problems(), testing::IsEmpty());
  EXPECT_THAT(monitor::Snapshot{.queue = {.problem = "disk full"}}.problems(),
              testing::ElementsAre(HasSubstr("disk full")));
}

TEST(Metrics, CarryTheDaemonsFigures) {
  Site site;
  site.change([](SyncSnapshot& daemon) { daemon.status.lag = 1500ms; });
  site.alerts().raise(Alert::shard_down, "a", "refused");
  site.alerts().raise(Alert::shard_down, "a", "still refused");
  site.alerts().raise(Alert::lag, "", "behind");
  site.alerts().clear(Alert::lag, "");
  const std::string metrics = site.get("/metrics").body;
  for (const char* line :
       {"lag_seconds 1.5", "deletes_total 1200", R"(shard_up{shard="redis-1:6379"} 1)",
        R"(index_keys{shard="redis-1:6379"} 20)", R"(index_bytes{shard="redis-1:6379"} 1700)",
        R"(rule_deletes_total{rule="2",table="shop.product"} 100)",
        R"(invalidation_latency_seconds_bucket{le="0.0005"} 90)",
        R"(invalidation_latency_seconds_bucket{le="+Inf"} 100)", "audit_consistent_ratio 0.995",
        R"(alerts{alert="shard_down"} 1)", R"(alerts{alert="lag"} 0)"}) {
    EXPECT_THAT(metrics, HasSubstr(fmt::format("\nlockstep_{}\n", line)));
  }
}

TEST(History, GivesRatesAndForgetsTheOldest) {
  monitor::History history;
  monitor::Snapshot snapshot{.sync = healthy_daemon()};
  for (size_t i = 0; i < 2 * monitor::History::length; ++i) {
    snapshot.uptime += 2s;
    snapshot.sync->status.totals.deletes += 100;
    history.record(snapshot);
  }
  snapshot.uptime += 1s;
  snapshot.sync->status.totals.deletes = 7;
  history.record(snapshot);

  const Json::Array points = history.json().array();
  EXPECT_EQ(points.size(), monitor::History::length);
  EXPECT_EQ(points.front().at("deletes"), Json(50.0));
  EXPECT_EQ(points.back().at("deletes"), Json(7.0));
}

TEST(DeadLetters, AreListedWithoutParameters) {
  Site site;
  site.add_dead_letter(DeferredWrite{"set_email", {"ann@example.com"}, "user:1"}, "no such table");
  EXPECT_THAT(
      site.get("/status.json").body,
      AllOf(HasSubstr("write set_email"), HasSubstr("no such table"), Not(HasSubstr("ann@"))));
  EXPECT_EQ(monitor::summarise(queue::Entry{.body = "junk"}).what, "a malformed message");
}

TEST(DeadLetters, AreAllCountedAndTheFirstListed) {
  const lab::TempFolder folder;
  const auto queue = open_sqlite_queue(folder.file("queue.db"));
  constexpr size_t count = monitor::QueueWatch::most_listed + 5;
  for (size_t i = 0; i < count; ++i)
    queue->store().push(queue::Deletes{{{std::string(9000, 'k')}}});
  const auto consumer = queue->store().consume(queue::Kind::deletes);
  while (queue->store().stats().dead < count) {
    std::vector<queue::Delivery> taken = consumer->take({});
    for (queue::Delivery& delivery : taken) delivery.entry.state = queue::State::dead;
    consumer->settle(taken);
  }

  const monitor::QueueWatch watch(queue->store());
  ASSERT_TRUE(eventually([&] { return watch.latest().up; }));
  EXPECT_EQ(watch.latest().stats.dead, count);
  ASSERT_EQ(watch.latest().dead_letters.size(), monitor::QueueWatch::most_listed);
  EXPECT_LT(watch.latest().dead_letters[0].what.size(), 400);
}

TEST(Http, OnlyReads) {
  const Site site;
  EXPECT_THAT(raw_answer(site, "POST /metrics HTTP/1.0\r\nContent-Length: 0\r\n\r\n"),
              HasSubstr(" 405 "));
  EXPECT_THAT(raw_answer(site, "HEAD /healthz HTTP/1.0\r\n\r\n"),
              AllOf(HasSubstr(" 200 "), Not(HasSubstr("alive"))));
  EXPECT_EQ(site.get("/nothing").status, 404);
}

TEST(Http, OnLoopbackAnswersOnlyToItsOwnNames) {
  const Site site;
  const auto ask_as = [&](const char* host) {
    return raw_answer(site, fmt::format("GET /status.json HTTP/1.0\r\nHost: {}\r\n\r\n", host));
  };
  EXPECT_THAT(ask_as("LocalHost:8000"), HasSubstr(" 200 "));
  EXPECT_THAT(ask_as("[::1]:8000"), HasSubstr(" 200 "));
  EXPECT_THAT(ask_as("127.0.0.1.example:8000"), HasSubstr(" 403 "));
}

TEST(Http, OutlastsSilentAndBrokenClients) {
  const Site site;
  std::vector<lab::Descriptor> silent(50);
  for (lab::Descriptor& socket : silent) socket = lab::connect_to_loopback(site.address().port);
  EXPECT_THAT(raw_answer(site, "GET /" + std::string(100'000, 'a')), Not(HasSubstr(" 200 ")));
  EXPECT_THAT(raw_answer(site, "\x16\x03\x01\r\n\r\n"), Not(HasSubstr(" 200 ")));
  EXPECT_EQ(site.get("/healthz").status, 200);
}

TEST(Status, ShowsTheDaemonAndExitsByItsReadiness) {
  Site site;
  const std::vector<std::string> arguments{"status", "--address", site.address().text()};
  const Program ready(arguments);
  EXPECT_EQ(ready.wait(), 0) << ready.err();
  EXPECT_THAT(ready.out(),
              AllOf(StartsWith("lockstep sync "), HasSubstr("redis-1:6379 up"),
                    HasSubstr("half within 250us, 99% within 1ms"),
                    HasSubstr("product:${id}: 1100 deletes"), HasSubstr("99.5% of 200")));

  site.fill_with_odd_text();
  const Program troubled(arguments);
  EXPECT_EQ(troubled.wait(), 1);
  EXPECT_THAT(troubled.out(), AllOf(HasSubstr("NOT READY"), HasSubstr("delete " + odd_text_shown),
                                    Not(HasSubstr("\x1b"))));
}

TEST(Status, SaysWhyItCannotAsk) {
  const lab::Port unused;
  const std::string redis = "[redis]\nurl = 'redis://" + unused.address().text() + "'\n";
  const Program nobody({"status"}, redis + fmt::format("[http]\nlisten = '{}'", unused.number()));
  EXPECT_EQ(nobody.wait(), 69);
  EXPECT_THAT(nobody.err(), HasSubstr("no answer from " + unused.address().text()));

  const Program unset({"status"}, redis);
  EXPECT_EQ(unset.wait(), 78);
  EXPECT_THAT(unset.err(), HasSubstr("add [http]"));

  const Program portless({"status"}, redis + "[http]\nlisten = 'localhost'");
  EXPECT_EQ(portless.wait(), 78);
  EXPECT_THAT(portless.err(), HasSubstr("lockstep.toml:4"));
  EXPECT_EQ(Program({"status", "--address", "localhost"}).wait(), 2);
}

}  // namespace
}  // namespace lockstep::test
