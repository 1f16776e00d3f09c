#include "broker/kafka/fetcher.h"
#include "queue/kafka/producer.h"
#include "queue/timed_lock.h"

namespace lockstep::queue::broker {
namespace {

constexpr int64_t most_receipts_at_once = 100'000;

kafka::LogReader::Visitor as_records(const Transport::Visitor& visit) {
  return [&](const auto& message) { visit(kafka::to_record(message, max_record_bytes)); };
}

class KafkaTransport : public Transport {
 public:
  explicit KafkaTransport(KafkaTopics topics) : topics_(std::move(topics)) {}

  void publish(Channel channel, std::span<const Record> records) override {
    with_producer([&](KafkaProducer& producer, TimePoint deadline) {
      producer.publish(channel, records, deadline);
    });
  }

  std::unique_ptr<Inbox> subscribe(Kind kind) override {
    const Channel inbox = inbox_of(kind);
    return join_group(topics_, inbox, with_producer([&](KafkaProducer& producer, TimePoint) {
                        return producer.partitions(inbox);
                      }));
  }

  void scan(Channel held, const Visitor& visit) override {
    const int64_t end = end_of(held);
    if (end == 0) return;
    std::unique_ptr<kafka::LogReader> reader = borrow_reader(held);
    reader->read(0, end, as_records(visit));
    give_back(held, std::move(reader));
  }

  std::optional<uint64_t> change_mark(Channel held) override { return end_of(held); }

  void read_receipts(const Visitor& visit) override {
    const int64_t last = end_of(Channel::receipts);
    const int64_t end = std::min(last, next_receipt_ + most_receipts_at_once);
    if (end == next_receipt_) return;
    std::unique_ptr<kafka::LogReader> reader = borrow_reader(Channel::receipts);
    next_receipt_ = reader->read(next_receipt_, end, as_records(visit));
    give_back(Channel::receipts, std::move(reader));
  }

  uint64_t backlog() override {
    return with_producer([&](KafkaProducer& producer, TimePoint deadline) {
      return producer.lag(Channel::deletes, deadline) + producer.lag(Channel::writes, deadline);
    });
  }

 private:
  template <typename Use>
  std::invoke_result_t<Use, KafkaProducer&, TimePoint> with_producer(const Use& use) {
    const TimePoint deadline = Clock::now() + queue_timeout;
    const std::shared_ptr<KafkaProducer> producer = current_producer(deadline);
    try {
      return use(*producer, deadline);
    } catch (const Error&) {
      const std::scoped_lock lock(mutex_);
      if (producer_ == producer) producer_.reset();
      throw;
    }
  }

  std::shared_ptr<KafkaProducer> current_producer(TimePoint deadline) {
    const auto turn = lock_by(connecting_, deadline);
    if (const std::scoped_lock lock(mutex_); producer_) return producer_;
    auto producer = std::make_shared<KafkaProducer>(topics_, deadline);
    // No receipt from before our first record can be for us.
    if (next_receipt_ < 0) next_receipt_ = producer->end_of(Channel::receipts, deadline);
    const std::scoped_lock lock(mutex_);
    return producer_ = producer;
  }

  int64_t end_of(Channel channel) {
    return with_producer([&](KafkaProducer& producer, TimePoint deadline) {
      return producer.end_of(channel, deadline);
    });
  }

  // Threads read side by side, and one idle reader is kept for each channel.
  std::unique_ptr<kafka::LogReader> borrow_reader(Channel channel) {
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<kafka::LogReader>& idle = readers_[channel];
    return idle ? std::move(idle)
                : std::make_unique<kafka::LogReader>(topics_.cluster, topics_.names.of(channel));
  }

  void give_back(Channel channel, std::unique_ptr<kafka::LogReader> reader) {
    const std::scoped_lock lock(mutex_);
    readers_[channel].swap(reader);
  }

  const KafkaTopics topics_;
  std::timed_mutex connecting_;
  std::mutex mutex_;
  std::shared_ptr<KafkaProducer> producer_;
  std::map<Channel, std::unique_ptr<kafka::LogReader>> readers_;
  std::atomic<int64_t> next_receipt_ = -1;
};

}  // namespace
}  // namespace lockstep::queue::broker

std::shared_ptr<lockstep::Queue> lockstep::open_kafka_queue(const std::string& url,
                                                            const TlsOptions& tls) {
  using namespace queue::broker;
  return queue::broker::open_broker_queue([&](const std::string& /*producer*/) {
    return std::make_unique<KafkaTransport>(KafkaTopics(parse_url(url, kafka::default_port), tls));
  });
}
