#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <variant>

#include "base/time.h"

struct sqlite3;
struct sqlite3_stmt;

namespace lockstep::queue::sqlite {

struct Blob {
  std::string_view bytes;
};
using Value = std::variant<int64_t, std::string_view, Blob>;

class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  [[nodiscard]] int64_t integer(int column) const;
  [[nodiscard]] std::string bytes(int column) const;

 private:
  sqlite3_stmt* statement_;
};

/// One connection, which threads take in turns. Its errors name the file.
class Database {
 public:
  explicit Database(std::string path);

  /// The sole use of the connection. All its waits together end within `queue_timeout`.
  class Turn {
   public:
    explicit Turn(Database& database);

    /// `sql` is prepared once and kept. Returns how many rows it changed, if it changes rows.
    size_t run(const std::string& sql, std::initializer_list<Value> values = {},
               const std::function<void(const Row&)>& visit = {});
    /// The first column of the last row, or 0.
    int64_t integer(const std::string& sql, std::initializer_list<Value> values = {});
    void script(const std::string& sql);

    /// Runs `body` as the file's only writer, and commits.
    void transaction(const std::function<void()>& body);

    /// Makes commits durable through a write-ahead log, so that readers never block a writer.
    void use_write_ahead_log();

   private:
    void check(int code) const;

    Database& database_;
    std::unique_lock<std::timed_mutex> lock_;
  };

  Turn turn() { return Turn(*this); }

 private:
  struct Close {
    void operator()(sqlite3* handle) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  bool wait_if_time_is_left(int tries) const;

  std::string path_;
  std::timed_mutex mutex_;
  TimePoint deadline_;
  std::unique_ptr<sqlite3, Close> handle_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace lockstep::queue::sqlite
