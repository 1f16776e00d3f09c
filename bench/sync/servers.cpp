#include "servers.h"

#include <algorithm>
#include <thread>

#include "base/errors.h"
#include "redis/slots.h"
#include "sources/mysql/client/server_state.h"

namespace lockstep::bench {
namespace {

constexpr std::string_view narrow_columns =
    "id INT PRIMARY KEY, stock INT, price DECIMAL(10, 2) DEFAULT 19.99,"
    " name VARCHAR(40) DEFAULT 'a product with a short name',"
    " listed_at DATETIME DEFAULT '2024-05-06 07:08:09'";

// Thirty more columns, and about 1 kB.
std::string wide_columns() {
  std::string columns(narrow_columns);
  for (int i = 0; i < 10; ++i) {
    columns += fmt::format(
        ", count_{0} BIGINT DEFAULT 123456789, text_{0} VARCHAR(100) DEFAULT '{1}',"
        " time_{0} DATETIME(6) DEFAULT '2024-05-06 07:08:09.101112'",
        i, std::string(80, 'x'));
  }
  return columns;
}

std::string define_repeat(size_t times, std::string_view statements) {
  return fmt::format(
      "CREATE PROCEDURE work() BEGIN DECLARE i INT DEFAULT 0;"
      " WHILE i < {} DO {}; SET i = i + 1; END WHILE; END",
      times, statements);
}

mysql::Options patient_options(const lab::DatabaseServer& server) {
  mysql::Options options = mysql::options_from_url(server.url());
  options.timeout = 10min;
  return options;
}

redis::Connection connect_to(const lab::RedisServer& server) {
  return {{.timeout = 2min}, server.address()};
}

}  // namespace

Database::Database(lab::Product product)
    : server_(product, {"--innodb-buffer-pool-size=1G", "--innodb-flush-log-at-trx-commit=0",
                        "--innodb-file-per-table=0", "--table-open-cache=8000",
                        "--table-definition-cache=2000", "--default-time-zone=+00:00",
                        "--loose-mysql-native-password=ON", "--loose-debug-no-sync",
                        product == lab::Product::mariadb ? "--innodb-log-file-size=256M"
                                                         : "--innodb-redo-log-capacity=256M"}),
      options_(patient_options(server_)),
      sql_(options_) {
  run_unlogged({"CREATE DATABASE shop", "USE shop", "CREATE TABLE thousand (n INT PRIMARY KEY)",
                "INSERT INTO thousand WITH RECURSIVE up (n) AS"
                " (SELECT 0 UNION ALL SELECT n + 1 FROM up WHERE n < 999) SELECT n FROM up"});
  // Canal cannot log in without a password.
  run_unlogged(
      {server_.is_mariadb()
           ? "CREATE USER canal@localhost IDENTIFIED BY 'canal'"
           : "CREATE USER canal@localhost IDENTIFIED WITH mysql_native_password BY 'canal'",
       "GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO canal@localhost"});
  options_.database = "shop";
}

void Database::run_unlogged(const std::vector<std::string>& statements) {
  sql_.query("SET sql_log_bin = 0");
  for (const std::string& statement : statements) sql_.query(statement);
  sql_.query("SET sql_log_bin = 1");
}

void Database::create_table(std::string_view table, size_t rows, Width width) {
  run_unlogged({fmt::format("DROP TABLE IF EXISTS {}", table),
                fmt::format("CREATE TABLE {} ({})", table,
                            width == Width::wide ? wide_columns() : narrow_columns)});
  if (rows == 0) return;
  run_unlogged({define_repeat((rows + 999) / 1000, insert_rows(table, "i * 1000", 1000)),
                "CALL work()", "DROP PROCEDURE work"});
}

void Database::repeat(size_t times, std::string_view statements) {
  run_unlogged({define_repeat(times, statements)});
  sql_.query("CALL work()");
  run_unlogged({"DROP PROCEDURE work"});
}

binlog::FilePosition Database::rotate() {
  sql_.query("FLUSH BINARY LOGS");
  binlog::FilePosition end = mysql::read_log_end(sql_);
  sql_.query("PURGE BINARY LOGS TO " + sql_.quote(end.file));
  return end;
}

std::string insert_rows(std::string_view table, std::string_view first, size_t count) {
  return fmt::format("INSERT INTO {} (id, stock) SELECT {} + n, 0 FROM thousand WHERE n < {}",
                     table, first, count);
}

std::string update_products(size_t count) {
  return fmt::format(
      "UPDATE product SET stock = stock + 1 WHERE id BETWEEN {0} + i * {1} AND {0} + i * {1} + {2}",
      first_id, count, count - 1);
}

void read_replies(redis::Connection& connection) {
  while (connection.pending() > 0) connection.read().check();
}

Cache::Cache(std::optional<size_t> cluster_shards) {
  if (cluster_shards) {
    cluster_.emplace(lab::TopologyOptions{.masters = *cluster_shards, .replicas = 0});
  } else {
    single_.emplace();
  }
  reconnect();
}

redis::Connection Cache::connect() { return connect_to(cluster_ ? cluster_->master(0) : *single_); }

void Cache::reconnect() {
  shards_.clear();
  shards_.push_back(connect());
  while (cluster_ && shards_.size() < cluster_->shard_count()) {
    shards_.push_back(connect_to(cluster_->master(shards_.size())));
  }
}

// The shards have equal ranges of slots, in order.
redis::Connection& Cache::shard_of(std::string_view key) {
  return shards_[((redis::slot_of(key) + 1) * shards_.size() - 1) / redis::slot_count];
}

void Cache::clear() {
  for (redis::Connection& shard : shards_) shard.call({"FLUSHALL"});
}

std::vector<std::string> Cache::list(std::string_view glob) {
  std::vector<std::string> keys;
  for (redis::Connection& shard : shards_) {
    for (redis::Reply& key : shard.call({"KEYS", glob}).elements) {
      keys.push_back(std::move(key.text));
    }
  }
  return keys;
}

bool Cache::keep_checkpoints() {
  checkpoints_.clear();
  for (const std::string& key : list("lockstep:checkpoint*")) {
    checkpoints_[key] = shard_of(key).call({"GET", key}).text;
  }
  return checkpoints_.size() == shards_.size();
}

void Cache::set(const std::string& key, std::string_view value) {
  constexpr size_t pipeline = 10'000;
  redis::Connection& shard = shard_of(key);
  shard.append({"SET", key, value});
  if (shard.pending() == pipeline) read_replies(shard);
}

void Cache::reset(const Keys& keys) {
  clear();
  for (const auto& [key, text] : checkpoints_) set(key, text);
  bystanders_.clear();
  for (const std::string& start : keys.prefixes) {
    for (size_t id = 0; id < first_id; ++id) {
      set(bystanders_.emplace_back(start + std::to_string(id)), "old");
    }
    for (size_t row = keys.step - 1; row < keys.rows; row += keys.step) {
      set(start + std::to_string(first_id + row), "old");
    }
  }
  std::ranges::for_each(shards_, read_replies);
  std::ranges::sort(bystanders_);
}

size_t Cache::left() {
  size_t size = 0;
  for (redis::Connection& shard : shards_) size += shard.call({"DBSIZE"}).integer;
  // lockstep also keeps a key that says which daemon is active.
  return size - std::min(size, bystanders_.size() + checkpoints_.size() + 1);
}

void Cache::check() {
  std::vector<std::string> keys;
  for (const TimePoint deadline = Clock::now() + 10s; Clock::now() < deadline;) {
    keys = list("*");
    std::erase_if(keys, [](const std::string& key) { return key.starts_with("lockstep:"); });
    std::ranges::sort(keys);
    if (keys == bystanders_) return;
    if (!std::ranges::includes(keys, bystanders_)) {
      throw corrupt("the key of a row that did not change was deleted");
    }
    std::this_thread::sleep_for(10ms);
  }
  throw corrupt("{} keys of changed rows were not deleted", keys.size() - bystanders_.size());
}

}  // namespace lockstep::bench
