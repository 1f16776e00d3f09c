#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lab/servers/database_server.h"
#include "redis/connection.h"
#include "sources/mysql/binlog/handler.h"
#include "sources/mysql/client/connection.h"
#include "support/redis_topology.h"

namespace lockstep::bench {

/// Rows below this id never change, so their keys must never be deleted.
inline constexpr size_t first_id = 1000;

/// The keys of the rows from first_id on.
struct Keys {
  size_t rows = 0;
  std::vector<std::string> prefixes = {"product:"};
  size_t step = 1;  ///< Only one row in so many is cached.

  [[nodiscard]] size_t count() const { return rows / step * prefixes.size(); }
};

/// A database with an empty schema `shop`.
class Database {
 public:
  enum class Width { narrow, wide };

  explicit Database(lab::Product product);

  [[nodiscard]] const lab::DatabaseServer& server() const { return server_; }
  [[nodiscard]] std::string_view name() const { return lab::name_of(server_.product()); }
  [[nodiscard]] const mysql::Options& options() const { return options_; }
  mysql::Connection& sql() { return sql_; }

  /// Replaces a table by one with the ids from 0 to `rows`, rounded up to a thousand. Not logged.
  void create_table(std::string_view table, size_t rows, Width width = Width::narrow);
  /// Runs `statements` on the server for each `i` from 0 to `times`.
  void repeat(size_t times, std::string_view statements);
  /// Starts a new binlog file, purges the others, and returns the log's end.
  binlog::FilePosition rotate();
  void run_unlogged(const std::vector<std::string>& statements);

 private:
  lab::DatabaseServer server_;
  mysql::Options options_;
  mysql::Connection sql_;
};

/// An INSERT of `count` narrow rows, at most a thousand, from the id that the SQL `first` gives.
std::string insert_rows(std::string_view table, std::string_view first, size_t count);

/// For Database::repeat(): an UPDATE of the `i`th run of `count` products.
std::string update_products(size_t count);

/// One Redis, or a cluster.
class Cache {
 public:
  explicit Cache(std::optional<size_t> cluster_shards = {});

  [[nodiscard]] std::string url() const { return cluster_ ? cluster_->url() : single_->url(); }
  /// Outside a cluster.
  lab::RedisServer& server() { return *single_; }
  /// To the first shard.
  redis::Connection connect();
  void reconnect();

  void clear();
  /// Whether every shard has a checkpoint. If so, reset() will put these back.
  bool keep_checkpoints();
  /// Leaves the kept checkpoints, `keys`, and the keys of the rows that never change.
  void reset(const Keys& keys);

  /// How many of the latest reset's keys are left, to within one.
  size_t left();
  /// Throws unless all of them are gone, and no other key is.
  void check();

 private:
  redis::Connection& shard_of(std::string_view key);
  void set(const std::string& key, std::string_view value);
  std::vector<std::string> list(std::string_view glob);

  std::optional<lab::RedisServer> single_;
  std::optional<lab::RedisCluster> cluster_;
  std::vector<redis::Connection> shards_;
  std::map<std::string, std::string> checkpoints_;
  std::vector<std::string> bystanders_;
};

/// Reads every pending reply, and throws if one is an error.
void read_replies(redis::Connection& connection);

}  // namespace lockstep::bench
