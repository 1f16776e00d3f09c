#pragma once

#include <map>
#include <optional>

#include "daemon/kafka/cluster.h"

namespace lockstep::daemon::kafka {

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
  Fetcher(const queue::kafka::Options& options, std::span<const Partition> partitions);
  ~Fetcher();
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;

  void start(size_t partition, int64_t offset);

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

}  // namespace lockstep::daemon::kafka
