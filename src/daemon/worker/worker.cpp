#include "daemon/worker/worker.h"

#include <atomic>
#include <future>
#include <utility>

#include "base/errors.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/text.h"
#include "broker/kafka/group.h"
#include "sources/messages/readers/kafka_source.h"
#include "sources/messages/readers/rabbitmq_source.h"

namespace lockstep::daemon {
namespace {

using kafka::Partition;

constexpr Duration poll_period = 100ms;
constexpr Duration report_period = 1s;

std::vector<std::string> names_of(std::span<const Partition> partitions) {
  std::vector<std::string> names;
  names.reserve(partitions.size());
  for (const Partition& partition : partitions) names.push_back(partition.name());
  return names;
}

std::vector<Partition> find_partitions(const kafka::Cluster& cluster,
                                       const std::vector<std::string>& topics) {
  std::vector<Partition> all;
  for (const std::string& topic : topics) {
    const std::vector<Partition> found = cluster.partitions_of(topic);
    if (found.empty()) log::warn("the topic {} does not exist yet", topic);
    all.insert(all.end(), found.begin(), found.end());
  }
  return all;
}

DaemonParts daemon_parts(const WorkerParts& parts, change::Source& source, std::string name,
                         bool from_now, std::vector<std::string> shares) {
  return {.options = parts.options,
          .redis = parts.redis,
          .rules = parts.intake.rules(),
          .source = source,
          .source_name = std::move(name),
          .queue = parts.queue,
          .alerts = parts.alerts,
          .from_now = from_now,
          .shares = std::move(shares),
          .record = parts.record};
}

/// The daemon of one set of partitions, running.
struct Assignment {
  Assignment(const WorkerParts& parts, const kafka::Cluster& cluster, std::vector<Partition> given,
             bool from_now)
      : partitions(std::move(given)),
        source(parts.intake.make_source([&](messages::Intake::MakeReader make_reader) {
          return std::make_unique<messages::KafkaSource>(
              cluster, partitions, parts.intake, std::move(make_reader),
              std::bind_front(&Assignment::note_finished, this));
        })),
        daemon(daemon_parts(parts, *source, join(names_of(partitions), ","), from_now,
                            names_of(partitions))),
        ended(std::async(std::launch::async, [this] { daemon.run(stop.get_token()); })) {}

  ~Assignment() { stop.request_stop(); }
  Assignment(const Assignment&) = delete;
  Assignment& operator=(const Assignment&) = delete;

  void note_finished(kafka::Offsets offsets) {
    const std::scoped_lock lock(mutex);
    finished = std::move(offsets);
  }

  const std::vector<Partition> partitions;
  std::mutex mutex;
  std::optional<kafka::Offsets> finished;  // How far every shard has stored each partition.
  std::unique_ptr<change::Source> source;
  Daemon daemon;
  std::stop_source stop;
  std::future<void> ended;  // Its destructor waits for the daemon.
};

/// The worker while it is in the group.
class GroupMember {
 public:
  GroupMember(const WorkerParts& parts, const kafka::Cluster& cluster)
      : parts_(parts),
        cluster_(cluster),
        from_now_(parts.from_now),
        group_(cluster.options(), parts.source.group, parts.source.topics, [this] { give_up(); }) {}

  // The checkpoints are saved before the group hears that the partitions are free.
  ~GroupMember() { give_up(); }
  GroupMember(const GroupMember&) = delete;
  GroupMember& operator=(const GroupMember&) = delete;

  Status step() {
    if (const auto given = group_.poll(poll_period)) take(*given);
    if (assignment_ && assignment_->ended.wait_for(0s) == std::future_status::ready)
      assignment_->ended.get();
    Status status = assignment_ ? assignment_->daemon.status() : status_without_partitions();
    if (assignment_) report();
    status.totals.add(earlier_);
    return status;
  }

 private:
  void take(const std::vector<Partition>& partitions) {
    waiting_since_.reset();
    if (partitions.empty()) {
      log::info("standing by: the group {} has no partition for this worker", parts_.source.group);
    } else {
      assignment_.emplace(parts_, cluster_, partitions, std::exchange(from_now_, false));
    }
  }

  void give_up() {
    if (assignment_) earlier_.add(assignment_->daemon.status().totals);
    assignment_.reset();
    if (!waiting_since_) waiting_since_ = Clock::now();
  }

  Status status_without_partitions() {
    const Duration lag = waiting_since_ ? Clock::now() - *waiting_since_ : Duration::zero();
    if (lag > parts_.options.max_lag) {
      parts_.alerts.raise(Alert::lag, "",
                          fmt::format("this worker has been out of the Kafka group {} for {}",
                                      parts_.source.group, format_duration(lag)));
    } else if (!waiting_since_) {
      parts_.alerts.clear(Alert::lag, "");
    }
    return {.state = waiting_since_ ? Status::State::starting : Status::State::standby, .lag = lag};
  }

  void report() {
    if (Clock::now() < report_due_) return;
    report_due_ = Clock::now() + report_period;
    std::unique_lock lock(assignment_->mutex);
    const std::optional<kafka::Offsets> offsets = assignment_->finished;
    lock.unlock();
    if (offsets) group_.report(assignment_->partitions, *offsets);
  }

  const WorkerParts& parts_;
  const kafka::Cluster& cluster_;
  bool from_now_;
  std::optional<Assignment> assignment_;
  std::optional<TimePoint> waiting_since_ = Clock::now();
  Totals earlier_;
  TimePoint report_due_;
  kafka::Group group_;
};

class KafkaWorker : public Service {
 public:
  explicit KafkaWorker(WorkerParts parts) : parts_(std::move(parts)) {}

  void run(const std::stop_token& stop) override {
    const kafka::Cluster cluster(kafka::options_for(parts_.source.url, parts_.source.tls));
    if (!parts_.intake.open(stop)) return;
    // A group would wait for ever for a broker that refuses the password.
    Retry("Kafka").run(stop, [&] { find_partitions(cluster, parts_.source.topics); });
    GroupMember member(parts_, cluster);
    while (!stop.stop_requested()) {
      Status status = member.step();
      if (status.state != Status::State::starting) has_started_ = true;
      const std::scoped_lock lock(mutex_);
      status_ = std::move(status);
    }
  }

  [[nodiscard]] bool has_started() const override { return has_started_; }

  [[nodiscard]] Status status() const override {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

 private:
  const WorkerParts parts_;
  std::atomic<bool> has_started_ = false;
  mutable std::mutex mutex_;
  Status status_;
};

class RabbitWorker : public Service {
 public:
  explicit RabbitWorker(const WorkerParts& parts)
      : source_(messages::make_rabbitmq_source(parts.source, parts.intake)),
        daemon_(daemon_parts(parts, *source_, "rabbitmq " + parts.source.queue, parts.from_now,
                             {""})) {}

  void run(const std::stop_token& stop) override { daemon_.run(stop); }
  [[nodiscard]] bool has_started() const override { return daemon_.has_started(); }
  [[nodiscard]] Status status() const override { return daemon_.status(); }

 private:
  std::unique_ptr<change::Source> source_;
  Daemon daemon_;
};

}  // namespace

std::unique_ptr<Service> make_worker(const WorkerParts& parts) {
  if (parts.source.is_kafka()) return std::make_unique<KafkaWorker>(parts);
  return std::make_unique<RabbitWorker>(parts);
}

std::vector<std::string> list_shares(const messages::BrokerSourceOptions& source) {
  const kafka::Cluster cluster(kafka::options_for(source.url, source.tls));
  const std::vector<Partition> partitions = find_partitions(cluster, source.topics);
  if (partitions.empty()) throw unavailable("none of the topics in [source] exists yet");
  return names_of(partitions);
}

}  // namespace lockstep::daemon
