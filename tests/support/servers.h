#pragma once

#include <gtest/gtest.h>

#include "lab/servers/database_server.h"
#include "lab/servers/redis_server.h"

/// In a test or its SetUp(), before it uses any program but Debian's MariaDB and Redis. Under
/// `./run test` it leaves the test to `./run check`. Otherwise it leaves the test if `installed` is
/// false, which is a skip, or in CI a failure.
#define SKIP_UNLESS_INSTALLED(installed, name)                                                     \
  do {                                                                                             \
    if (::lockstep::test::is_left_to_check(name)) GTEST_SKIP() << (name) << " is for ./run check"; \
    if (installed) break;                                                                          \
    if (::lockstep::test::in_ci()) FAIL() << (name) << " is not installed, and CI is set";         \
    GTEST_SKIP() << (name) << " is not installed; docs/development.md says how to get it";         \
  } while (false)

/// The same for a lab::Product.
#define REQUIRE_SERVER(product) \
  SKIP_UNLESS_INSTALLED(::lockstep::lab::find_server(product), ::lockstep::lab::name_of(product))

namespace lockstep::lab {

/// Names a parameterised test's case, with testing::PrintToStringParamName().
void PrintTo(Product product, std::ostream* out);

}  // namespace lockstep::lab

namespace lockstep::test {

bool in_ci();

/// Whether LOCKSTEP_DEFAULT_SERVERS is set, and this is not the name of a default server.
bool is_left_to_check(std::string_view server);

/// One server for the whole test program, started at the first call. Tests that share it keep to
/// their own schemas or keys, and leave it running and set as they found it.
lab::DatabaseServer& shared_database(lab::Product product = lab::Product::mariadb);
lab::RedisServer& shared_redis(lab::Product product = lab::Product::redis);

/// Makes `replica` follow `primary` by GTID, from what it has. `port` is that of a proxy between.
void replicate(const lab::DatabaseServer& primary, const lab::DatabaseServer& replica,
               std::optional<uint16_t> port = std::nullopt);

/// Returns once `replica` has applied all that `primary` has now. Throws after a minute.
void wait_for_replica(const lab::DatabaseServer& primary, const lab::DatabaseServer& replica);

}  // namespace lockstep::test
