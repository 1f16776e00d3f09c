#include "daemon/kafka/group.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "queue/kafka/readers.h"

namespace lockstep::daemon::kafka {

// The default strategy would give the one partition of each of Debezium's topics to one member.
Group::Group(const queue::kafka::Options& options, const std::string& name,
             const std::vector<std::string>& topics, std::function<void()> give_up)
    : name_(name),
      give_up_(std::move(give_up)),
      client_(RD_KAFKA_CONSUMER, options,
              {{"group.id", name},
               {"partition.assignment.strategy", "roundrobin"},
               {"enable.auto.commit", "false"},
               {"session.timeout.ms", "6000"},
               {"heartbeat.interval.ms", "500"},
               {"topic.metadata.refresh.interval.ms", "3000"},
               {"metadata.max.age.ms", "900000"}},
              {}, [this](auto* handle, auto code, auto* list) { rebalance(handle, code, list); }) {
  queue::kafka::subscribe(client_, topics);
}

Group::~Group() { queue::kafka::leave_group(client_); }

std::optional<std::vector<Partition>> Group::poll(Duration wait) {
  const Owned<rd_kafka_message_t> event(
      rd_kafka_consumer_poll(client_.get(), static_cast<int>(wait / 1ms)));
  try {
    if (event) client_.check(event->err, "take part in the group " + name_);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::invalid) throw;
    log::warn("{}", error.what());
  }
  return std::exchange(given_, std::nullopt);
}

void Group::report(std::span<const Partition> partitions, const Offsets& offsets) {
  const Owned<PartitionList> list = list_of(partitions);
  for (size_t i = 0; i < offsets.size(); ++i) queue::kafka::elements(*list)[i].offset = offsets[i];
  rd_kafka_commit(client_.get(), list.get(), /*async=*/1);
}

void Group::rebalance(rd_kafka_t* handle, rd_kafka_resp_err_t code, PartitionList* list) {
  given_.reset();
  give_up_();
  if (code != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
    rd_kafka_assign(handle, nullptr);
    return;
  }
  std::vector<Partition>& given = given_.emplace();
  for (const auto& one : queue::kafka::elements(*list)) given.push_back({one.topic, one.partition});
  std::ranges::sort(given);
  rd_kafka_assign(handle, list_of({}).get());  // So that this client fetches nothing.
}

}  // namespace lockstep::daemon::kafka
