#pragma once

#include <memory>
#include <string>

#include "redis/client.h"
#include "support/eventually.h"
#include "support/program.h"
#include "support/servers.h"

namespace lockstep::test {

/// A schema of its own with the table u(id, org, v), whose rows 1 to 100 are in org 10, and a Redis
/// deployment in front of it. The config's rule gives `u:${id}` and `org:${org}`.
class Shop {
 public:
  explicit Shop(std::string redis_url, lab::DatabaseServer& database = shared_database());

  // The parts of the config, for a test to change before it starts a daemon.
  std::string mysql_url;
  std::string redis_url;
  std::string mysql_settings;
  std::string redis_settings;
  std::string sync_settings;
  std::string rule_settings;
  std::string more;  ///< Whole sections. "shop." stands for the schema.

  [[nodiscard]] std::string config() const;
  [[nodiscard]] const std::string& schema() const { return schema_; }

  /// Starts `lockstep sync`, and returns once it is ready.
  [[nodiscard]] std::unique_ptr<Program> sync(const std::vector<std::string>& flags = {
                                                  "--from-now"}) const;

  /// Runs statements in the schema.
  void sql(const std::string& statements) const;
  void update(int id) const;

  redis::Reply run(const redis::Command& command);
  void cache(const std::string& key);
  bool has(const std::string& key);
  /// Waits for the key to go.
  bool loses(const std::string& key);

  /// Returns once the daemon has made the first delete of every change so far, on one shard.
  void drain();

  /// As the function of this name below, for every shard.
  void await_checkpoint();

 private:
  lab::DatabaseServer& database_;
  std::string schema_;
  redis::Client client_;
  int drains_ = 0;
};

/// The checkpoint that a server holds, or "".
std::string checkpoint_in(const lab::RedisServer& server);

/// Commits a change that no rule covers, and returns once the server's checkpoint has passed it and
/// owes no sweep that is free to run. By then every earlier change has had its last delete there.
void await_checkpoint(const lab::RedisServer& server,
                      const lab::DatabaseServer& database = shared_database());

/// For a checkpoint that is held back, or that follows a broker: returns once the daemon has saved
/// one that it made after this call.
void await_save(const lab::RedisServer& server);

}  // namespace lockstep::test
