#include "queue/kafka/producer.h"

#include <set>
#include <utility>

#include "broker/kafka/group.h"

namespace lockstep::queue::broker {
namespace {

constexpr int offset_bits = 48;  // A tag is a partition, then an offset.

class GroupMember : public Inbox {
 public:
  GroupMember(const KafkaTopics& topics, Channel inbox, int32_t partitions)
      : name_(topics.names.of(inbox)),
        partitions_(partitions),
        client_(RD_KAFKA_CONSUMER, topics.cluster,
                kafka::reading({{"group.id", name_},
                                {"enable.auto.offset.store", "false"},
                                {"auto.commit.interval.ms", "100"},
                                {"session.timeout.ms", "6000"},
                                {"heartbeat.interval.ms", "500"},
                                {"fetch.wait.max.ms", "100"}}),
                {},
                [this](auto* handle, auto code, auto* list) { rebalance(handle, code, list); }) {
    kafka::subscribe(client_, {&name_, 1});
  }

  ~GroupMember() override { leave_group(client_); }

  Batch poll(Duration wait, bool room) override {
    pause(!room);
    Batch batch;
    size_t bytes = 0;
    while (batch.records.size() < batch_records && bytes < batch_bytes) {
      const int millis = static_cast<int>(std::exchange(wait, {}) / 1ms);
      const kafka::Owned<rd_kafka_message_t> message(rd_kafka_consumer_poll(client_.get(), millis));
      if (std::exchange(reassigned_, false)) batch = {.reassigned = true};
      if (!message) break;
      client_.check(message->err, "read " + name_);
      const auto share = shares_.find(message->partition);
      if (share == shares_.end()) continue;
      share->second.unfinished.insert(message->offset);
      share->second.next = message->offset + 1;
      Record& record = batch.records.emplace_back(kafka::to_record(*message, max_record_bytes));
      record.tag = static_cast<uint64_t>(message->partition) << offset_bits |
                   static_cast<uint64_t>(message->offset);
      bytes += record.value.size();
    }
    return batch;
  }

  // A group has one offset for each partition, so it stops at the first unfinished record.
  void acknowledge(std::span<const uint64_t> tags) override {
    if (tags.empty()) return;
    for (const uint64_t tag : tags) {
      const auto offset = static_cast<int64_t>(tag & ((uint64_t{1} << offset_bits) - 1));
      shares_.at(static_cast<int32_t>(tag >> offset_bits)).unfinished.erase(offset);
    }
    const kafka::Owned<kafka::PartitionList> offsets(
        rd_kafka_topic_partition_list_new(partitions_));
    for (const auto& [partition, share] : shares_) {
      if (share.next == 0) continue;
      rd_kafka_topic_partition_list_add(offsets.get(), name_.c_str(), partition)->offset =
          share.unfinished.empty() ? share.next : *share.unfinished.begin();
    }
    client_.check(rd_kafka_offsets_store(client_.get(), offsets.get()), "store its offsets");
  }

  [[nodiscard]] bool owns(uint64_t key_hash) const override {
    return shares_.contains(static_cast<int32_t>(key_hash % partitions_));
  }

 private:
  struct Share {
    std::set<int64_t> unfinished;
    int64_t next = 0;
  };

  void rebalance(rd_kafka_t* handle, rd_kafka_resp_err_t code, kafka::PartitionList* list) {
    const bool granted = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    // A pause would outlast the assignment, and meet the partition when it comes back.
    if (std::exchange(paused_, false)) rd_kafka_resume_partitions(handle, list);
    rd_kafka_assign(handle, granted ? list : nullptr);
    reassigned_ = true;
    shares_.clear();
    if (!granted) return;
    for (const auto& element : kafka::elements(*list)) shares_[element.partition] = {};
  }

  void pause(bool paused) {
    if (shares_.empty() || std::exchange(paused_, paused) == paused) return;
    const kafka::Owned<kafka::PartitionList> list(rd_kafka_topic_partition_list_new(partitions_));
    for (const auto& [partition, share] : shares_) {
      rd_kafka_topic_partition_list_add(list.get(), name_.c_str(), partition);
    }
    client_.check(paused ? rd_kafka_pause_partitions(client_.get(), list.get())
                         : rd_kafka_resume_partitions(client_.get(), list.get()),
                  "pause or resume " + name_);
  }

  std::string name_;
  int32_t partitions_;
  std::map<int32_t, Share> shares_;
  bool reassigned_ = false;
  bool paused_ = false;
  kafka::Client client_;
};

}  // namespace

std::unique_ptr<Inbox> join_group(const KafkaTopics& topics, Channel inbox, int32_t partitions) {
  return std::make_unique<GroupMember>(topics, inbox, partitions);
}

}  // namespace lockstep::queue::broker
