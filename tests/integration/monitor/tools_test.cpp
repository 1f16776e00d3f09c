#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "base/json.h"
#include "integration/monitor/site.h"
#include "support/servers.h"

// What Chromium and promtool make of the page, the metrics and the files in packaging/.
namespace lockstep::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string source_file(std::string_view name) {
  return fmt::format("{}/{}", LOCKSTEP_SOURCE_DIR, name);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

class Page : public testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS_INSTALLED(lab::find_program("chromium"), "chromium"); }

  /// The body, without its script, after a few updates. The browser can resolve no name.
  static std::string render(const Address& address) {
    const lab::TempFolder home;
    const std::string document = lab::run(
        {.words = {"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-proxy-server",
                   "--disable-dev-shm-usage", "--disable-background-networking",
                   "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                   "--user-data-dir=" + home.file("profile"), "--virtual-time-budget=3500",
                   "--dump-dom", "http://" + address.text()},
         .environment = {"HOME=" + home.path().string()}},
        300s);
    const size_t body = document.find("<body");
    return document.substr(body, document.find("<script") - body);
  }
};

TEST_F(Page, ShowsFiguresAndPlots) {
  const Site site;
  ASSERT_TRUE(
      eventually([&] { return Json::parse(site.get("/history.json").body).array().size() > 1; }));
  EXPECT_THAT(render(site.address()),
              AllOf(HasSubstr(">ready<"), HasSubstr(">redis-1:6379<"), HasSubstr(">product:${id}<"),
                    HasSubstr(">1,100<"), HasSubstr(">99.5%<"), HasSubstr("≤ 250 µs"),
                    ContainsRegex(R"(<polyline class="second" points="[0-9.,]+ [0-9., ]+")"),
                    Not(HasSubstr("NaN")), Not(HasSubstr("undefined"))));
}

TEST_F(Page, KeepsMarkupAndControlCharactersAsText) {
  Site site;
  site.fill_with_odd_text();
  const std::string body = render(site.address());
  const std::string as_text = R"(&lt;b id="odd"&gt;&amp;amp;&lt;/b&gt;\x1b[31m\x0a\xff)";
  EXPECT_THAT(body, AllOf(HasSubstr(">not ready<"), HasSubstr(">delete " + as_text + "<"),
                          HasSubstr("maintenance: " + as_text + "<"),
                          HasSubstr(">down: " + as_text + "<"), Not(HasSubstr("<b id"))));
}

class Promtool : public testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS_INSTALLED(lab::find_program("promtool"), "promtool"); }
};

TEST_F(Promtool, AcceptsTheMetrics) {
  Site site;
  site.fill_with_odd_text();
  EXPECT_NO_THROW(
      lab::run({.words = {"promtool", "check", "metrics"}, .input = site.get("/metrics").body}));
}

TEST_F(Promtool, SeesEachAlertFireAndNoneWhenAllIsWell) {
  const std::string cases = source_file("tests/integration/monitor/alerts_test.yml");
  EXPECT_THAT(lab::run({{"promtool", "test", "rules", cases}}), HasSubstr("SUCCESS"));
}

TEST_F(Promtool, ParsesEveryQueryOfTheDashboard) {
  const Json dashboard =
      Json::parse(lab::read_file(source_file("packaging/grafana/dashboard.json")));
  Json::Array rules;
  for (const Json& panel : dashboard.at("panels").array()) {
    for (const Json& target : panel.at("targets").array()) {
      rules.emplace_back(
          Json::Object{{"record", fmt::format("query:{}", rules.size())},
                       {"expr", replaced(target.at("expr").string(), "$__rate_interval", "1m")}});
    }
  }
  const Json group = Json::Object{{"name", "dashboard"}, {"rules", rules}};
  const lab::TempFolder folder;
  const std::string file =
      folder.write("rules.yml", Json(Json::Object{{"groups", Json::Array{group}}}).dump());
  EXPECT_THAT(lab::run({{"promtool", "check", "rules", file}}),
              HasSubstr(fmt::format("SUCCESS: {} rules", rules.size())));
}

/// The metrics that `text` names, with a histogram's series under their family's name.
std::set<std::string> metrics_in(std::string text) {
  for (const char* series : {"_bucket", "_count", "_sum"}) text = replaced(text, series, "");
  std::set<std::string> names;
  for (size_t at = 0; (at = text.find("lockstep_", at)) != std::string::npos; ++at) {
    names.insert(text.substr(at, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at) - at));
  }
  return names;
}

TEST(Metrics, AreAllDocumentedAndCoverTheAlertsAndTheDashboard) {
  const std::set<std::string> served = metrics_in(Site().get("/metrics").body);
  EXPECT_EQ(metrics_in(lab::read_file(source_file("docs/monitoring.md"))), served);
  for (const char* file : {"packaging/prometheus/alerts.yml", "packaging/grafana/dashboard.json"}) {
    const std::set<std::string> used = metrics_in(lab::read_file(source_file(file)));
    EXPECT_THAT(used, Not(testing::IsEmpty()));
    EXPECT_THAT(used, testing::IsSubsetOf(served)) << file;
  }
}

}  // namespace
}  // namespace lockstep::test
