#include "broker/kafka/fetcher.h"

namespace lockstep::kafka {
namespace {

// A worker may run four fetchers, and by default each would read 64 MB ahead.
constexpr size_t ahead_bytes = size_t{4} << 20;
constexpr size_t ahead_messages = 10'000;

Settings settings() {
  return {{"auto.offset.reset", "error"},
          {"enable.partition.eof", "true"},
          {"enable.auto.commit", "false"},
          {"auto.commit.enable", "false"},
          {"queued.max.messages.kbytes", std::to_string(ahead_bytes / 1024)},
          {"queued.min.messages", std::to_string(ahead_messages)},
          {"fetch.max.bytes", "1048576"},
          {"fetch.wait.max.ms", "100"},
          {"fetch.error.backoff.ms", "100"}};
}

}  // namespace

Fetcher::Fetcher(const Options& options, std::span<const Partition> partitions)
    : partitions_(partitions),
      client_(RD_KAFKA_CONSUMER, options, settings()),
      queue_(rd_kafka_queue_new(client_.get())) {}

Fetcher::~Fetcher() { stop(); }

void Fetcher::stop() {
  message_.reset();
  for (const auto& [place, index] : started_) rd_kafka_consume_stop(place.first, place.second);
  started_.clear();
}

void Fetcher::start(size_t partition, int64_t offset) {
  const auto& [name, id] = partitions_[partition];
  Owned<rd_kafka_topic_t>& topic = topics_[name];
  if (!topic) topic = client_.topic(name);
  if (rd_kafka_consume_start_queue(topic.get(), id, offset, queue_.get()) != 0) {
    client_.check(rd_kafka_last_error(), "read " + name);
  }
  started_[{topic.get(), id}] = partition;
}

std::optional<Fetcher::Event> Fetcher::poll(Duration wait) {
  message_.reset(rd_kafka_consume_queue(queue_.get(), static_cast<int>(wait / 1ms)));
  if (!message_) {
    rd_kafka_poll(client_.get(), 0);
    return std::nullopt;
  }
  const rd_kafka_message_t& message = *message_;
  const auto started = started_.find({message.rkt, message.partition});
  if (started == started_.end()) {
    client_.check(message.err, "read its topics");
    return std::nullopt;
  }
  const size_t partition = started->second;
  using Kind = Event::Kind;
  if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
    return Event{Kind::end, partition, message.offset};
  if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) return Event{Kind::gone, partition};
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    client_.check(message.err, "read " + partitions_[partition].name());
  }
  keep_fetching(message.len);
  return Event{Kind::message,
               partition,
               message.offset + 1,
               {static_cast<const char*>(message.payload), message.len}};
}

// Once librdkafka has read enough ahead, it looks again only after a second, however soon all that
// is taken; before version 2.2 no setting changes this. Any request to the brokers wakes it, so one
// is made, and its answer is not awaited.
void Fetcher::keep_fetching(size_t bytes) {
  taken_bytes_ += bytes;
  if (++taken_messages_ < ahead_messages / 4 && taken_bytes_ < ahead_bytes / 4) return;
  taken_messages_ = taken_bytes_ = 0;
  const Owned<PartitionList> list = list_of(partitions_);
  for (auto& partition : elements(*list)) partition.offset = RD_KAFKA_OFFSET_END;
  rd_kafka_offsets_for_times(client_.get(), list.get(), /*timeout_ms=*/0);
}

LogReader::LogReader(const Options& options, std::string topic)
    : name_(std::move(topic)),
      client_(RD_KAFKA_CONSUMER, options,
              reading({{"enable.partition.eof", "true"},
                       {"enable.auto.commit", "false"},
                       {"auto.commit.enable", "false"},
                       {"fetch.wait.max.ms", "10"}})),
      topic_(client_.topic(name_)) {}

int64_t LogReader::read(int64_t from, int64_t end, const Visitor& visit) {
  if (from >= end) return end;
  const std::string task = "read " + name_;
  if (rd_kafka_consume_start(topic_.get(), 0, from) != 0)
    client_.check(rd_kafka_last_error(), task);
  const auto stop = [](rd_kafka_topic_t* topic) { rd_kafka_consume_stop(topic, 0); };
  const std::unique_ptr<rd_kafka_topic_t, decltype(stop)> started(topic_.get());
  while (from < end) {
    const Owned<rd_kafka_message_t> message(
        rd_kafka_consume(topic_.get(), 0, broker::timeout / 1ms));
    rd_kafka_poll(client_.get(), 0);
    const rd_kafka_resp_err_t code = message ? message->err : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (code == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      from = message->offset;
      continue;
    }
    client_.check(code, task);
    visit(*message);
    from = message->offset + 1;
  }
  return from;
}

}  // namespace lockstep::kafka
