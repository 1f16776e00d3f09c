#pragma once

#include <span>
#include <string>
#include <vector>

#include "queue/kafka/client.h"

namespace lockstep::daemon::kafka {

using queue::kafka::Client;
using queue::kafka::Owned;
using queue::kafka::PartitionList;

struct Partition {
  std::string topic;
  int32_t id = 0;

  /// "topic:3", as in the key of its checkpoint.
  [[nodiscard]] std::string name() const { return topic + ":" + std::to_string(id); }
  auto operator<=>(const Partition&) const = default;
};

/// For each of some partitions, the offset of the next message.
using Offsets = std::vector<int64_t>;

Owned<PartitionList> list_of(std::span<const Partition> partitions);

/// Throws `invalid`.
queue::kafka::Options options_for(const std::string& url, const TlsOptions& tls);

/// Answers questions about topics. Safe from many threads. Calls throw Error.
class Cluster {
 public:
  explicit Cluster(queue::kafka::Options options);

  [[nodiscard]] const queue::kafka::Options& options() const { return options_; }

  /// A topic that does not exist has none.
  [[nodiscard]] std::vector<Partition> partitions_of(const std::string& topic) const;

  [[nodiscard]] Offsets ends(std::span<const Partition> partitions, Duration patience) const;

 private:
  queue::kafka::Options options_;
  Client client_;
};

}  // namespace lockstep::daemon::kafka
