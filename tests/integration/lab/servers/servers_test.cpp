#include "support/servers.h"

#include <gmock/gmock.h>

#include "support/certificates.h"

namespace lockstep::lab {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Databases : public testing::TestWithParam<Product> {
  void SetUp() override { REQUIRE_SERVER(GetParam()); }
};

TEST_P(Databases, KeepCommitsThroughACrashAndPassThemToAReplica) {
  DatabaseServer primary(GetParam());
  primary.sql("CREATE DATABASE d; CREATE TABLE d.t (a INT, b TEXT); INSERT d.t VALUES (1, '杭州')");
  primary.kill();
  primary.start({"--max-connections=77"});
  EXPECT_EQ(primary.sql("SELECT @@max_connections, @@bind_address"), "77\t127.0.0.1");

  const DatabaseServer replica(GetParam());
  test::replicate(primary, replica);
  test::wait_for_replica(primary, replica);
  EXPECT_EQ(replica.sql("SELECT * FROM d.t"), "1\t杭州");
}

INSTANTIATE_TEST_SUITE_P(, Databases, testing::Values(Product::mariadb, Product::mysql_8_4),
                         testing::PrintToStringParamName());

TEST(RedisServer, ComesBackFromItsLastSnapshot) {
  RedisServer redis;
  redis.cli({"SET", "k", "old"});
  redis.cli({"SAVE"});
  redis.cli({"SET", "k", "new"});
  redis.restart();
  EXPECT_EQ(redis.cli({"GET", "k"}), "old");
}

TEST(RedisServer, SaysWhyItDidNotStart) {
  EXPECT_THAT([] { RedisServer({"--no-such-setting", "1"}); },
              ThrowsMessage<std::exception>(HasSubstr("no-such-setting")));
}

TEST(Certificates, OnlyTheirOwnAuthorityVouchesForThem) {
  const test::Certificates& files = test::certificates();
  const auto verify = [](const std::string& ca, const std::string& cert) {
    return Process({{"openssl", "verify", "-verify_ip", "127.0.0.1", "-CAfile", ca, cert}}).wait();
  };
  EXPECT_EQ(verify(files.ca, files.server_cert), 0);
  EXPECT_NE(verify(files.other_ca, files.server_cert), 0);
  EXPECT_NE(verify(files.ca, files.misnamed_cert), 0);
}

}  // namespace
}  // namespace lockstep::lab
