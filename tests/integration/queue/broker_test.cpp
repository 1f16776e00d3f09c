// What only brokers have: logins, TLS, and outages of their own.
#include "integration/queue/fixture.h"
#include "support/certificates.h"

namespace lockstep::test {
namespace {

using queue::Outcome;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Brokers : public BackendTest {
 protected:
  std::shared_ptr<Queue> open_secure(std::string_view password, const std::string& ca,
                                     std::string_view host = "127.0.0.1") {
    std::string url = shared_broker(backend()).secure_url(name_, password);
    url.replace(url.find("127.0.0.1"), 9, host);
    return daemon::open_queue(
        {.queue = url, .tls = {ca, certificates().client_cert, certificates().client_key}});
  }

  /// On a busy machine a refusal may not come in time, and is then only an outage.
  static std::string refusal_of(Queue& queue) {
    std::optional<Error> error;
    EXPECT_TRUE(eventually([&] {
      error = error_of([&] { queue.store().push(queue::Deletes{}); });
      return !error || error->kind() == Error::Kind::invalid;
    }));
    return error ? error->what() : "accepted";
  }
};

TEST_P(Brokers, TlsAndAPasswordWork) {
  const auto secure = open_secure(Broker::password, certificates().ca);
  const Worker worker(secure, targets_, {});
  Ticket ticket;
  ASSERT_TRUE(
      settles([&] { return ticket = secure->store().push(queue::Deletes{{{"a"}}}), true; }));
  EXPECT_TRUE(settles([&] { return secure->outcome(ticket) == Outcome::done; }));
  EXPECT_TRUE(targets_.state().deleted.contains("a"));
}

TEST_P(Brokers, AWrongPasswordOrAuthorityIsRefusedByName) {
  const std::string wrong_password = refusal_of(*open_secure("not-the-one", certificates().ca));
  EXPECT_THAT(wrong_password, testing::ContainsRegex("[Aa]uthentication"));
  EXPECT_THAT(wrong_password, Not(HasSubstr("not-the-one")));
  EXPECT_THAT(refusal_of(*open_secure(Broker::password, certificates().other_ca)),
              HasSubstr("certificate"));
}

TEST_P(Brokers, ACertificateForAnotherNameIsRefused) {
  // The same address, by a name that the certificate lacks.
  EXPECT_THAT(refusal_of(*open_secure(Broker::password, certificates().ca, "2130706433")),
              HasSubstr("certificate"));
}

TEST_P(Brokers, OnlyTheIssuerKnowsATicket) {
  const Ticket ticket = push_delete("a");
  EXPECT_EQ(error_of([&] { open()->outcome(ticket); })->kind(), Error::Kind::invalid);
}

TEST_P(Brokers, AFrozenOrKilledBrokerFailsThePushAndLosesNothingThatItAccepted) {
  Broker& broker = shared_broker(backend());
  targets_.change([](auto& state) { state.refused_values = {1}; });
  const auto worker = start_worker();
  auto leaving = start_worker();
  const Ticket dead = push_write("k", 1);
  const Ticket parked = push_write("k", 2);
  ASSERT_TRUE(reaches(dead, Outcome::dead));
  const Ticket waiting = push_delete("a", WallClock::now() + 3s);

  broker.process().pause();
  const auto frozen = error_of([&] { push_delete(std::string(500'000, 'b')); });
  leaving.reset();
  broker.kill();
  broker.begin_start();
  ASSERT_TRUE(frozen);
  EXPECT_EQ(frozen->kind(), Error::Kind::unavailable);
  EXPECT_THAT(frozen->what(), Not(HasSubstr(std::string(Broker::password))));
  broker.start();

  ASSERT_TRUE(reaches(waiting, Outcome::done));
  targets_.change([](auto& state) { state.refused_values.clear(); });
  // The crash may have undone the dead write's acknowledgement. It then runs again by itself.
  ASSERT_TRUE(settles([&] {
    store().revive([](const auto&) { return true; });
    return store().outcome(parked) == Outcome::done;
  }));
  EXPECT_THAT(targets_.state().applied["k"], ElementsAre(1, 2));
}

INSTANTIATE_TEST_SUITE_P(, Brokers, testing::Values(Backend::rabbitmq, Backend::kafka),
                         testing::PrintToStringParamName());

TEST(QueueUrl, MistakesAreRefusedWithoutQuotingThePassword) {
  for (const char* url :
       {"nats://u:hunter2@127.0.0.1", "kafka://", "kafka://u:hunter2@127.0.0.1/topic",
        "kafka://u:hunter2@127.0.0.1?mechanism=GSSAPI", "kafka://127.0.0.1?password=hunter2",
        "kafka://u@127.0.0.1", "amqp://127.0.0.1", "amqp://u:hunter2@127.0.0.1?name=a%20b",
        "amqp://u:hunter2@127.0.0.1?name="}) {
    const auto error = error_of([&] { daemon::open_queue({.queue = url}); });
    ASSERT_TRUE(error) << url;
    EXPECT_EQ(error->kind(), Error::Kind::invalid) << url;
    EXPECT_THAT(error->what(), Not(HasSubstr("hunter2")));
  }
}

TEST(QueueUrl, TlsFilesWithAPlainUrlAreRefused) {
  for (const char* url : {"kafka://127.0.0.1", "amqp://u:p@127.0.0.1"}) {
    EXPECT_TRUE(error_of([&] { daemon::open_queue({.queue = url, .tls = {"ca.pem"}}); })) << url;
  }
}

}  // namespace
}  // namespace lockstep::test
