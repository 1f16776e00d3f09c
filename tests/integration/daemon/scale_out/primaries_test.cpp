#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "monitor/http/client.h"
#include "support/daemon/shop.h"

namespace lockstep::test {
namespace {

class Primaries : public testing::Test {
 protected:
  [[nodiscard]] std::string config(std::string_view more = "") const {
    return fmt::format(R"(redis.url = "{}"
http.listen = "{}"
sync.second_delete = 0
[[mysql]]
name = "eu"
url = "{}"
[[mysql]]
name = "us"
url = "{}"
[[rule]]
table = "{}.u"
keys = ["eu:${{id}}"]
primaries = ["eu"]
[[rule]]
table = "{}.u"
keys = ["us:${{id}}"]
primaries = ["us"]
{})",
                       redis.url(), port.number(), eu.mysql_url, us.mysql_url, eu.schema(),
                       us.schema(), more);
  }

  bool readiness_comes_to(std::string_view text) {
    return eventually([&] {
      return monitor::fetch(port.address(), "/readyz").body.find(text) != std::string::npos;
    });
  }

  lab::Port port;
  lab::RedisServer redis;
  lab::DatabaseServer second;
  Shop eu{redis.url()};
  Shop us{redis.url(), second};
};

TEST_F(Primaries, EachHasItsOwnPositionAndItsOutageDelaysNoOther) {
  for (const char* key : {"eu:1", "eu:2", "us:1", "us:2"}) eu.cache(key);
  {
    Program daemon({"sync", "--from-now"}, config());
    daemon.wait_for_log("ready:", 2);
    EXPECT_EQ(daemon.stop(), 0);
  }
  eu.update(1);
  us.update(1);
  second.process().pause();
  const Program daemon({"sync"}, config());
  EXPECT_TRUE(eu.loses("eu:1"));
  EXPECT_TRUE(readiness_comes_to("us is down"));
  second.process().resume();
  EXPECT_TRUE(us.loses("us:1"));
  EXPECT_TRUE(readiness_comes_to("ready"));
  EXPECT_TRUE(eu.has("eu:2") && us.has("us:2"));

  EXPECT_EQ(Program({"sweep", "start"}, config()).wait(), 78);
  Program({"sweep", "start", "--primary", "us"}, config()).wait();
  EXPECT_TRUE(us.loses("us:2"));
  EXPECT_TRUE(eu.has("eu:2"));
}

TEST_F(Primaries, OneThatAnOperatorMustMendStopsNoOtherAndAllReload) {
  second.sql("SET GLOBAL binlog_format = STATEMENT");
  Program daemon({"sync", "--from-now"}, config());
  daemon.wait_for_log("the primary us is not being followed");
  daemon.wait_for_log("ready:");
  EXPECT_TRUE(readiness_comes_to("binlog_format"));
  eu.cache("eu:1");
  eu.update(1);
  EXPECT_TRUE(eu.loses("eu:1"));

  second.sql("SET GLOBAL binlog_format = ROW");
  daemon.wait_for_log("ready:", 2);
  us.cache("new:1");
  daemon.folder().write(
      "lockstep.toml",
      config(fmt::format("[[rule]]\ntable = '{}.u'\nkeys = ['new:${{id}}']\nprimaries = 'us'",
                         us.schema())));
  daemon.signal(SIGHUP);
  EXPECT_TRUE(us.loses("new:1"));
  EXPECT_EQ(daemon.stop(), 0);
}

}  // namespace
}  // namespace lockstep::test
