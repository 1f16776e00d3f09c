#include "support/servers.h"

#include <algorithm>
#include <map>

#include "base/errors.h"

namespace lockstep::lab {

void PrintTo(Product product, std::ostream* out) {
  std::string name(name_of(product));
  std::ranges::replace_if(name, [](char c) { return c == '-' || c == '.'; }, '_');
  *out << name;
}

}  // namespace lockstep::lab

namespace lockstep::test {

bool in_ci() {
  const char* value = getenv("CI");
  return value != nullptr && *value != '\0';
}

bool is_left_to_check(std::string_view server) {
  return getenv("LOCKSTEP_DEFAULT_SERVERS") != nullptr &&
         server != name_of(lab::Product::mariadb) && server != name_of(lab::Product::redis);
}

lab::DatabaseServer& shared_database(lab::Product product) {
  static std::map<lab::Product, lab::DatabaseServer> servers;
  return servers.try_emplace(product, product).first->second;
}

lab::RedisServer& shared_redis(lab::Product product) {
  static std::map<lab::Product, lab::RedisServer> servers;
  return servers.try_emplace(product, std::vector<std::string>(), product).first->second;
}

void replicate(const lab::DatabaseServer& primary, const lab::DatabaseServer& replica,
               std::optional<uint16_t> port) {
  constexpr std::string_view mariadb =
      "STOP REPLICA; SET GLOBAL gtid_slave_pos = @@gtid_current_pos;"
      "CHANGE MASTER TO MASTER_HOST='127.0.0.1', MASTER_PORT={}, MASTER_USER='root',"
      " MASTER_USE_GTID=slave_pos, MASTER_CONNECT_RETRY=1; START REPLICA";
  constexpr std::string_view mysql =
      "STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_HOST='127.0.0.1', SOURCE_PORT={},"
      " SOURCE_AUTO_POSITION=1, SOURCE_CONNECT_RETRY=1, SOURCE_USER='root'; START REPLICA";
  replica.sql(fmt::format(fmt::runtime(replica.is_mariadb() ? mariadb : mysql),
                          port.value_or(primary.port())));
}

void wait_for_replica(const lab::DatabaseServer& primary, const lab::DatabaseServer& replica) {
  const bool mariadb = primary.is_mariadb();
  const std::string gtids =
      primary.sql(mariadb ? "SELECT @@gtid_binlog_pos" : "SELECT @@gtid_executed");
  const std::string_view wait = mariadb ? "MASTER_GTID_WAIT" : "WAIT_FOR_EXECUTED_GTID_SET";
  if (replica.sql(fmt::format("SELECT {}('{}', 60)", wait, gtids)) != "0") {
    throw unavailable("the replica did not reach {}:\n{}", gtids, replica.process().last_words());
  }
}

}  // namespace lockstep::test
