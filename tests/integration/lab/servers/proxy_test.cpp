#include "support/proxy.h"

#include <poll.h>
#include <sys/socket.h>

#include "support/servers.h"

namespace lockstep::lab {
namespace {

const std::string pong = "+PONG\r\n";

/// The reply to a PING, or as much of it as came before the link closed.
std::string receive(const Descriptor& link) {
  std::string reply(pong.size(), '\0');
  reply.resize(std::max<ssize_t>(0, recv(link.get(), reply.data(), reply.size(), MSG_WAITALL)));
  return reply;
}

void send_ping(const Descriptor& link) { send(link.get(), "PING\r\n", 6, MSG_NOSIGNAL); }

std::string ping(const Descriptor& link) {
  send_ping(link);
  return receive(link);
}

bool stays_silent(const Descriptor& link) {
  send_ping(link);
  pollfd readable{.fd = link.get(), .events = POLLIN};
  return poll(&readable, 1, 100) == 0;
}

struct ProxyTest : testing::Test {
  Descriptor connect() const { return connect_to_loopback(proxy.port()); }
  void SetUp() override { ASSERT_EQ(ping(link), pong); }

  Proxy proxy{test::shared_redis().port()};
  Descriptor link = connect();
};

TEST_F(ProxyTest, CutsOnceAfterExactlySoManyBytes) {
  proxy.cut_after(pong.size() + 3);
  EXPECT_EQ(ping(link), pong);
  EXPECT_TRUE(proxy.cut_pending());
  EXPECT_EQ(ping(link), "+PO");
  EXPECT_EQ(ping(connect()), pong);
  EXPECT_EQ(proxy.links_accepted(), 2);
}

TEST_F(ProxyTest, RefusesUntilRestored) {
  proxy.refuse();
  EXPECT_EQ(ping(link), "");
  EXPECT_EQ(ping(connect()), "");
  proxy.restore();
  EXPECT_EQ(ping(connect()), pong);
}

TEST_F(ProxyTest, SilenceHoldsBytesBack) {
  proxy.silence_open_links();
  EXPECT_TRUE(stays_silent(link));
  EXPECT_EQ(ping(connect()), pong);
  proxy.silence();
  EXPECT_TRUE(stays_silent(connect()));
  proxy.restore();
  EXPECT_EQ(receive(link), pong);
}

TEST_F(ProxyTest, OnlyNewLinksGoToANewTarget) {
  const RedisServer other({"--requirepass", "secret"});
  proxy.switch_to(other.port());
  EXPECT_EQ(ping(connect()), "-NOAUTH");
  EXPECT_EQ(ping(link), pong);
}

}  // namespace
}  // namespace lockstep::lab
