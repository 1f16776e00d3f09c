#include "sources/messages/readers/rabbitmq_source.h"

#include "base/retry.h"
#include "broker/rabbitmq/connection.h"
#include "rules/rule_set.h"
#include "sources/messages/formats/reader.h"
#include "sources/messages/readers/deliveries.h"

namespace lockstep::messages {
namespace {

// A message stays unacknowledged until after its second delete, so this is AMQP's largest.
constexpr uint16_t prefetch = UINT16_MAX;
constexpr Duration acknowledgement_period = 200ms;
constexpr size_t most_received_messages = 1000;
constexpr size_t most_received_keys = 2000;

TimePoint in_time() { return Clock::now() + broker::timeout; }

class RabbitSource : public change::Source {
 public:
  RabbitSource(const BrokerSourceOptions& options, Intake& intake)
      : broker_(rabbitmq::read_options(options.url, options.tls)),
        queue_(options.queue),
        intake_(intake) {
    broker_.max_bytes = max_message_bytes;
  }

  std::optional<change::Position> open(const std::stop_token& stop) override {
    if (!intake_.open(stop)) return std::nullopt;
    Retry("RabbitMQ").run(stop, [&] {
      rabbitmq::Connection(broker_, rabbitmq::Heartbeats::none, in_time()).find(queue_, in_time());
    });
    if (stop.stop_requested()) return std::nullopt;
    deliveries_.start_run();
    return deliveries_.position();
  }

  void follow(const change::Position& /*from*/, const change::Sink& sink,
              const std::stop_token& stop) override {
    Retry outage("RabbitMQ");
    while (!stop.stop_requested()) {
      outage.run(stop, [&] {
        deliveries_.start_connection();
        rabbitmq::Connection connection(broker_, rabbitmq::Heartbeats::kept, in_time());
        connection.consume_foreign(queue_, prefetch, in_time());
        outage.end();
        consume(connection, sink, stop);
      });
    }
  }

  void replay(const change::Position& from, const change::Sink& sink,
              const std::stop_token& /*stop*/) override {
    change::Batch batch{.position = deliveries_.position(), .visible_at = Clock::now()};
    if (deliveries_.rewind(from) == Deliveries::Gap::lost) {
      batch.sweeps.push_back({rules::SweepCause::purged, intake_.rules().all_rules(),
                              "the shard lacks changes that RabbitMQ cannot send again"});
    }
    sink(batch);
  }

  [[nodiscard]] bool covers(const change::Position& a, const change::Position& b) const override {
    return deliveries_.covers(a, b);
  }

  void stored(std::span<const change::Position> checkpoints) override {
    const std::scoped_lock lock(mutex_);
    checkpoints_.assign(checkpoints.begin(), checkpoints.end());
  }

  [[nodiscard]] bool rewinds() const override { return false; }

 private:
  void consume(rabbitmq::Connection& connection, const change::Sink& sink,
               const std::stop_token& stop) {
    const std::unique_ptr<MessageReader> reader = intake_.make_reader();
    TimePoint next_acknowledgement;
    while (!stop.stop_requested() && !deliveries_.wants_new_connection()) {
      change::Batch batch = receive(connection, *reader);
      batch.position = deliveries_.position();
      batch.visible_at = Clock::now();
      intake_.prepare(batch, stop);
      intake_.add_owed_sweeps(batch);
      sink(batch);
      if (batch.visible_at < next_acknowledgement) continue;
      next_acknowledgement = batch.visible_at + acknowledgement_period;
      acknowledge(connection);
    }
  }

  /// Waits briefly for one message, and takes those that have come with it.
  change::Batch receive(rabbitmq::Connection& connection, MessageReader& reader) {
    change::Batch batch;
    for (size_t count = 0; count < most_received_messages && batch.keys.size() < most_received_keys;
         ++count) {
      const auto record =
          connection.receive(count == 0 ? acknowledgement_period : Duration::zero());
      if (!record) break;
      intake_.take(reader, record->value, batch, [&] { return "queue " + queue_; });
      deliveries_.take(record->tag);
    }
    return batch;
  }

  void acknowledge(rabbitmq::Connection& connection) {
    std::vector<change::Position> checkpoints;
    {
      const std::scoped_lock lock(mutex_);
      checkpoints = checkpoints_;
    }
    if (const auto tag = deliveries_.finish(checkpoints)) connection.acknowledge_through(*tag);
  }

  rabbitmq::Options broker_;
  const std::string queue_;
  Intake& intake_;
  std::mutex mutex_;
  std::vector<change::Position> checkpoints_;
  Deliveries deliveries_;
};

}  // namespace

std::unique_ptr<change::Source> make_rabbitmq_source(const BrokerSourceOptions& options,
                                                     Intake& intake) {
  return std::make_unique<RabbitSource>(options, intake);
}

}  // namespace lockstep::messages
