#pragma once

#include <map>
#include <optional>

#include "broker/kafka/cluster.h"

namespace lockstep::kafka {

/// Reads partitions from given offsets, outside any group. For one thread.
class Fetcher {
 public:
  struct Event {
    enum class Kind {
      message,
      end,   ///< There is no message before `next` that has not been shown.
      gone,  ///< Kafka does not have the offset that was due, and the partition has stopped.
    };

    Kind kind;
    size_t partition;  ///< Its place among those that the fetcher was made with.
    int64_t next;
    std::string_view message;  ///< Valid until the next poll.
  };

  /// `partitions` must outlive it.
  Fetcher(const Options& options, std::span<const Partition> partitions);
  ~Fetcher();
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;

  void start(size_t partition, int64_t offset);
  /// Stops all partitions, and drops what was read ahead. They may be started again.
  void stop();

  /// Throws Error, after which it is of no more use.
  std::optional<Event> poll(Duration wait);

 private:
  void keep_fetching(size_t bytes);

  std::span<const Partition> partitions_;
  Client client_;
  Owned<rd_kafka_queue_t> queue_;
  std::map<std::string, Owned<rd_kafka_topic_t>> topics_;
  std::map<std::pair<rd_kafka_topic_t*, int32_t>, size_t> started_;
  Owned<rd_kafka_message_t> message_;
  size_t taken_bytes_ = 0;
  size_t taken_messages_ = 0;
};

/// Reads a topic of one partition, outside any group. For one thread at a time.
class LogReader {
 public:
  using Visitor = std::function<void(const rd_kafka_message_t&)>;

  LogReader(const Options& options, std::string topic);

  /// Shows the records from offset `from` up to `end`, and returns the offset to go on from.
  int64_t read(int64_t from, int64_t end, const Visitor& visit);

 private:
  std::string name_;
  Client client_;
  Owned<rd_kafka_topic_t> topic_;
};

}  // namespace lockstep::kafka
