#include "monitor/alerts/alerts.h"

#include <gmock/gmock.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "base/errors.h"
#include "base/json.h"
#include "lab/servers/loopback.h"
#include "monitor/alerts/formats.h"

namespace lockstep::monitor {
namespace {

using testing::HasSubstr;

/// A webhook on loopback that the test answers by hand.
class MockWebhook {
 public:
  MockWebhook() { setenv("no_proxy", "*", 1); }

  [[nodiscard]] AlertOptions options(AlertFormat format = AlertFormat::json) const {
    return {fmt::format("http://{}/secret-path", port_.address().text()), format, 50ms, 10ms};
  }

  /// Waits for a post, and leaves it unanswered.
  Json receive() {
    wait_for(listener_);
    link_ = lab::Descriptor(accept(listener_.get(), nullptr, nullptr));
    std::string request;
    for (;;) {
      const size_t head = request.find("\r\n\r\n");
      const std::string_view length = "Content-Length: ";
      if (head != std::string::npos &&
          request.size() - head - 4 ==
              std::stoul(request.substr(request.find(length) + length.size()))) {
        EXPECT_THAT(request, testing::StartsWith("POST /secret-path "));
        EXPECT_THAT(request, HasSubstr("Content-Type: application/json"));
        return Json::parse(request.substr(head + 4));
      }
      wait_for(link_);
      std::array<char, 4096> bytes{};
      const ssize_t count = recv(link_.get(), bytes.data(), bytes.size(), 0);
      if (count <= 0) throw unavailable("the post was cut short");
      request.append(bytes.data(), count);
    }
  }

  void answer(int status, std::string_view body = "") {
    const std::string text =
        fmt::format("HTTP/1.1 {} X\r\nContent-Length: {}\r\n\r\n{}", status, body.size(), body);
    send(link_.get(), text.data(), text.size(), MSG_NOSIGNAL);
  }

 private:
  static void wait_for(const lab::Descriptor& socket) {
    pollfd wanted{socket.get(), POLLIN, 0};
    if (poll(&wanted, 1, 30'000) != 1) throw unavailable("no post came");
  }

  lab::Port port_;
  lab::Descriptor listener_ = lab::listen_on_loopback(port_.number());
  lab::Descriptor link_;
};

std::string summary(const Json& post) {
  std::string text;
  for (const Json& alert : post.at("alerts").array()) {
    text += fmt::format("{} {} {};", alert.at("status").string(), alert.at("alert").string(),
                        alert.at("subject").string());
  }
  return text;
}

TEST(AlertBook, AConditionThatFlapsStartsOnceAndEndsOnce) {
  AlertBook book(10s);
  TimePoint now;
  ASSERT_TRUE(book.raise(Alert::lag, "s", "behind"));
  for (int i = 0; i < 100; ++i) {
    book.clear(Alert::lag, "s", now);
    ASSERT_TRUE(book.take_ended(now += 9s).empty());
    ASSERT_FALSE(book.raise(Alert::lag, "s", "behind again"));
  }
  book.clear(Alert::lag, "s", now);
  book.clear(Alert::lag, "s", now + 9s);
  book.clear(Alert::lag, "never raised", now);
  EXPECT_EQ(book.take_ended(now + 10s).size(), 1);
  EXPECT_TRUE(book.take_ended(now + 1h).empty());
  EXPECT_TRUE(book.raise(Alert::lag, "s", "anew"));
}

TEST(AlertFormats, EachPresetHasItsReceiversShape) {
  const WallClock::time_point start(1'772'330'400'500ms);
  const std::vector<Notice> notices{{Alert::shard_down, "s1", "<!channel> & \"x\"", start},
                                    {Alert::lag, "s2", "behind", start, start + 2s}};
  EXPECT_EQ(webhook_body(AlertFormat::slack, notices, "h"),
            R"({"text":"lockstep on h\nalert shard_down (s1): &lt;!channel&gt; &amp; \"x\"\n)"
            R"(resolved lag (s2) after 2s","mrkdwn":false})");
  const std::span ended(&notices[1], 1);
  EXPECT_EQ(webhook_body(AlertFormat::dingtalk, ended, "h"),
            R"({"msgtype":"text","text":{"content":"lockstep on h\nresolved lag (s2) after 2s"}})");
  EXPECT_EQ(webhook_body(AlertFormat::alertmanager, ended, "h"),
            R"([{"labels":{"alertname":"lockstep_lag","instance":"h","subject":"s2"},)"
            R"("annotations":{"summary":"behind"},"startsAt":"2026-03-01T02:00:00.500Z",)"
            R"("endsAt":"2026-03-01T02:00:02.500Z"}])");
  EXPECT_THAT(webhook_body(AlertFormat::slack, std::vector(50, notices[0]), "h"),
              HasSubstr("and 40 more"));
}

TEST(Alerts, OnePostAtTheStartAndOneAtTheEnd) {
  MockWebhook hook;
  const auto alerts = make_alerts(hook.options());
  for (int i = 0; i < 1000; ++i) alerts->raise(Alert::shard_down, "s", std::to_string(i));
  EXPECT_EQ(summary(hook.receive()), "firing shard_down s;");
  hook.answer(200);
  for (int i = 0; i < 1000; ++i) alerts->clear(Alert::shard_down, "s");
  EXPECT_EQ(summary(hook.receive()), "resolved shard_down s;");
  hook.answer(200);
  alerts->raise(Alert::lag, "next", "");
  EXPECT_EQ(summary(hook.receive()), "firing lag next;");
}

TEST(Alerts, AHangingWebhookDelaysNothingAndWhatPilesUpSharesAPost) {
  MockWebhook hook;
  auto alerts = make_alerts(hook.options());
  alerts->raise(Alert::lag, "first", "");
  hook.receive();
  for (int i = 0; i < 30; ++i) alerts->raise(Alert::shard_down, std::to_string(i), "");
  // Had those calls waited for the post to time out, it would come again with them.
  hook.answer(200);
  EXPECT_EQ(hook.receive().at("alerts").array().size(), 30);

  const TimePoint before = Clock::now();
  alerts.reset();
  EXPECT_LT(Clock::now() - before, 9s) << "it waited for the post's timeout";
}

TEST(Alerts, AFailedPostIsRepeatedAndARejectedOneIsNot) {
  MockWebhook hook;
  testing::internal::CaptureStderr();
  auto alerts = make_alerts(hook.options());
  alerts->raise(Alert::dead_letters, "queue", "line\nbreak");
  const Json first = hook.receive();
  hook.answer(503);
  EXPECT_EQ(hook.receive(), first);
  hook.answer(400);
  alerts->raise(Alert::lag, "next", "");
  EXPECT_EQ(summary(hook.receive()), "firing lag next;");
  alerts.reset();
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::AllOf(HasSubstr("alert dead_letters (queue): line"), HasSubstr("status 503"),
                             testing::Not(HasSubstr("secret-path"))));
}

TEST(Alerts, DingTalkRefusesWithAStatusOfSuccess) {
  MockWebhook hook;
  const auto alerts = make_alerts(hook.options(AlertFormat::dingtalk));
  alerts->raise(Alert::forced_sweep, "shop.u", "TRUNCATE");
  const Json first = hook.receive();
  hook.answer(200, R"({"errcode":130101,"errmsg":"send too fast"})");
  EXPECT_EQ(hook.receive(), first);
}

TEST(Alerts, OnlyHttpUrlsAreWebhooks) {
  for (const char* url : {"ftp://127.0.0.1/a", "127.0.0.1/hook", "http://", "http://a b/"}) {
    EXPECT_THROW(make_alerts({.webhook = url}), Error) << url;
  }
}

}  // namespace
}  // namespace lockstep::monitor
