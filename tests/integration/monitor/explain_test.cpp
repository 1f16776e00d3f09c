#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/json.h"
#include "monitor/http/client.h"
#include "monitor/last_delete.h"
#include "support/eventually.h"
#include "support/program.h"
#include "support/servers.h"

// `lockstep explain` beside a running daemon.
namespace lockstep::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class LastDelete : public testing::TestWithParam<lab::Product> {
 protected:
  void SetUp() override {
    REQUIRE_SERVER(GetParam());
    sql(R"(CREATE TABLE category (id INT PRIMARY KEY, name TEXT);
           CREATE TABLE product (id INT PRIMARY KEY, category_id INT, stock INT, 
 FOREIGN KEY (category_id) REFERENCES category (id) ON DELETE CASCADE);
           INSERT INTO category VALUES (1, 'Tea'), (2, 'Jam'), (3, 'Oil'), (4, 'Rye');
           INSERT INTO product VALUES (1, 1, 100), (2, 2, 100), (3, 3, 100), (4, 4, 100))",
        "DROP DATABASE IF EXISTS shop; CREATE DATABASE shop;");
  }

  static std::string sql(const std::string& statements, const std::string& first = "") {
    return shared_database(GetParam()).sql(first + "USE shop;" + statements);
  }

  [[nodiscard]] std::string config(bool listens = true) const {
    return fmt::format(R"(mysql.url = "{}"
redis.url = "{}"
sync.second_delete = "10ms"
{}
[[rule]]
table = "shop.product"
keys = ["product:${{id}}"]
depends_on = "SELECT name FROM category WHERE id = ${{category_id}}"
[[rule]]
table = "shop.product"
keys = ["shelf:${{category_id}}"]
)",
                       shared_database(GetParam()).url(), redis.url(),
                       listens ? fmt::format("http.listen = '{}'", port.number()) : "");
  }

  /// Waits until the daemon's answer has `text`, and returns what explain prints.
  std::string explain_once(const std::string& key, std::string_view text) const {
    EXPECT_TRUE(eventually([&] {
      return monitor::fetch(port.address(), monitor::last_delete_path(key, 0)).body.find(text) !=
             std::string::npos;
    })) << text;
    return explain({key});
  }

  std::string explain(std::vector<std::string> arguments, bool listens = true) const {
    arguments.insert(arguments.begin(), "explain");
    const Program program(arguments, config(listens));
    EXPECT_EQ(program.wait(), 0) << program.last_words();
    return program.out();
  }

  /// The first events from the place in the binlog that explain gives.
  std::string events_behind(const std::string& key) const {
    const Json report = Json::parse(explain({key, "--json"}));
    const Json& cause = report.at("rules").array().at(0).at("deleted").at("cause");
    return sql(fmt::format("SHOW BINLOG EVENTS IN '{}' FROM {} LIMIT 2",
                           cause.at("binlog_file").string(), cause.at("binlog_offset").integer()));
  }

  lab::RedisServer redis;
  lab::Port port;
};

TEST_P(LastDelete, NamesTheChangeOrTheSweepBehindIt) {
  const Program sync({"sync", "--from-now"}, config());
  sync.wait_for_log("ready:");
  EXPECT_THAT(explain({"product:1"}), HasSubstr("deleted   not since 2"));

  sql("UPDATE product SET stock = 9 WHERE id = 2; FLUSH LOGS; "
      "UPDATE category SET name = 'Mate' WHERE id = 1");
  EXPECT_THAT(explain_once("product:2", R"("first":{)"),
              ContainsRegex("deleted   2.* ago\\), and again .* ago\n"
                            "for       a change of shop.product, committed at 2"));
  EXPECT_THAT(events_behind("product:2"), HasSubstr("(shop.product)"));
  EXPECT_THAT(explain_once("product:1", "change"), HasSubstr("a change of shop.category,"));
  EXPECT_THAT(events_behind("product:1"), HasSubstr("(shop.category)"));

  sql("DELETE FROM category WHERE id = 4");
  EXPECT_THAT(explain_once("shelf:4", "change"), HasSubstr("a change of shop.category,"));

  redis.cli({"SET", "product:3", "100"});
  sql("TRUNCATE product");
  EXPECT_THAT(explain_once("product:3", "sweep"),
              HasSubstr("for       a sweep: DDL (truncate) on shop.product"));
  EXPECT_THAT(explain({"product:3", "--address", port.address().text()}, false),
              HasSubstr("a sweep"));
  EXPECT_EQ(monitor::fetch(port.address(), "/deleted/0/zz").status, 404);
  EXPECT_EQ(monitor::fetch(port.address(), "/deleted/70000/61").status, 404);
}

TEST_P(LastDelete, KnowsOfAReplayAndIsNotNeededWithoutADaemon) {
  {
    Program sync({"sync", "--from-now"}, config());
    ASSERT_TRUE(eventually([&] { return redis.cli({"EXISTS", "lockstep:checkpoint"}) == "1"; }));
    EXPECT_EQ(sync.stop(), 0);
  }
  sql("DELETE FROM product WHERE id = 2");
  EXPECT_THAT(explain({"product:2"}), HasSubstr("deleted   unknown: no answer from"));
  EXPECT_THAT(explain({"product:2"}, false), HasSubstr("[http] listen"));
  const Program sync({"sync"}, config());
  sync.wait_for_log("ready:");
  EXPECT_THAT(explain_once("product:2", "change"), HasSubstr("a change of shop.product,"));
}

INSTANTIATE_TEST_SUITE_P(On, LastDelete,
                         testing::Values(lab::Product::mariadb, lab::Product::mysql_8_4),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::test
