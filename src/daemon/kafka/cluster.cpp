#include "daemon/kafka/cluster.h"

#include "base/errors.h"
#include "queue/kafka/admin.h"

namespace lockstep::daemon::kafka {

Owned<PartitionList> list_of(std::span<const Partition> partitions) {
  Owned<PartitionList> list(rd_kafka_topic_partition_list_new(static_cast<int>(partitions.size())));
  for (const Partition& partition : partitions) {
    rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.id);
  }
  return list;
}

queue::kafka::Options options_for(const std::string& url, const TlsOptions& tls) {
  const Url parsed = parse_url(url, queue::kafka::default_port);
  if (parsed.hosts.empty()) throw invalid("the Kafka URL names no host");
  if (!parsed.path.empty() || parsed.query.size() > parsed.query.count("mechanism")) {
    throw invalid("this Kafka URL takes only ?mechanism=: topics have a key of their own");
  }
  return {parsed, tls};
}

Cluster::Cluster(queue::kafka::Options options)
    : options_(std::move(options)), client_(RD_KAFKA_PRODUCER, options_, {}) {}

std::vector<Partition> Cluster::partitions_of(const std::string& topic) const {
  const auto count = count_partitions(client_, topic, Clock::now() + queue::queue_timeout);
  std::vector<Partition> partitions;
  partitions.reserve(count.value_or(0));
  for (int32_t id = 0; id < count; ++id) partitions.push_back({topic, id});
  return partitions;
}

Offsets Cluster::ends(std::span<const Partition> partitions, Duration patience) const {
  rd_kafka_poll(client_.get(), 0);  // Or its events would pile up.
  const Owned<PartitionList> list = list_of(partitions);
  find_offsets(client_, *list, RD_KAFKA_OFFSET_END, Clock::now() + patience);
  Offsets offsets;
  for (const Partition& one : partitions) {
    offsets.push_back(
        rd_kafka_topic_partition_list_find(list.get(), one.topic.c_str(), one.id)->offset);
  }
  return offsets;
}

}  // namespace lockstep::daemon::kafka
