#pragma once

#include <gmock/gmock.h>

#include <set>
#include <string>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "sources/mysql/client/connection.h"
#include "support/source/source_fixture.h"

namespace lockstep::test {

using lab::Product;
using Keys = std::set<std::string>;

struct Setting {
  Product product;
  bool full_metadata;
};

inline void PrintTo(const Setting& setting, std::ostream* out) {
  *out << testing::PrintToString(setting.product) << (setting.full_metadata ? "_named" : "_plain");
}

inline const auto main_servers =
    testing::Values(Setting{Product::mariadb, false}, Setting{Product::mariadb, true},
                    Setting{Product::mysql_8_4, false}, Setting{Product::mysql_8_4, true});

inline const auto other_versions =
    testing::Values(Setting{Product::mysql_8_0, false}, Setting{Product::mysql_8_0, true},
                    Setting{Product::mysql_9, false}, Setting{Product::mysql_9, true});

/// Gives each test the empty schema `shop`, and a session in it that stores whatever it is given.
class ColumnTest : public testing::TestWithParam<Setting> {
 protected:
  void SetUp() override {
    REQUIRE_SERVER(GetParam().product);
    log::set_level(log::Level::error);
    start_over();
    sql("SET GLOBAL binlog_row_metadata = {}", GetParam().full_metadata ? "FULL" : "DEFAULT");
  }

  void start_over() {
    session_.emplace(root_at(server().address()));
    run("DROP DATABASE IF EXISTS shop; CREATE DATABASE shop; USE shop; SET sql_mode = ''");
  }

  static lab::DatabaseServer& server() { return shared_database(GetParam().product); }
  static bool mariadb() { return GetParam().product == Product::mariadb; }

  template <typename... Args>
  mysql::Result sql(fmt::format_string<const Args&...> text, const Args&... args) {
    return session_->query(fmt::format(text, args...));
  }

  /// Every semicolon ends a statement.
  void run(std::string_view statements) {
    for (const std::string_view statement : split(statements, ';')) session_->query(statement);
  }

  /// Adds the key "<name>:<id>:<value>" for each value of a result whose first column is the id.
  static void add_keys(const mysql::Result& result, Keys& keys) {
    for (const mysql::Row& row : result.rows) {
      for (size_t i = 1; i < row.size(); ++i) {
        if (row[i]) keys.insert(fmt::format("{}:{}:{}", result.columns[i], *row[0], *row[i]));
      }
    }
  }

  /// Of large sets, it shows only a few of the keys that differ.
  static void expect_keys(const Seen& seen, const Keys& expected) {
    const auto only_in = [](const Keys& some, const Keys& others) {
      std::string shown;
      for (const std::string& key : some) {
        if (!others.contains(key) && shown.size() < 4000) shown += printable(key) + '\n';
      }
      return shown;
    };
    ASSERT_FALSE(expected.empty());
    EXPECT_TRUE(seen.keys == expected) << "Missed:\n"
                                       << only_in(expected, seen.keys) << "Wrong:\n"
                                       << only_in(seen.keys, expected);
    EXPECT_THAT(seen.sweeps, testing::IsEmpty());
  }

 private:
  std::optional<mysql::Connection> session_;
};

}  // namespace lockstep::test
