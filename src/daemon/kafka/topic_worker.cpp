#include "daemon/kafka/topic_worker.h"

#include <future>
#include <utility>

#include "base/errors.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/text.h"
#include "daemon/kafka/group.h"
#include "daemon/kafka/topic_source.h"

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

/// The daemon of one assignment, running.
struct Term {
  Term(const TopicWorkerParts& parts, const kafka::Cluster& cluster,
       const std::vector<Partition>& partitions, bool from_now)
      : source(cluster, partitions, parts.intake),
        daemon({.options = parts.options,
                .redis = parts.redis,
                .rules = parts.intake.rules(),
                .source = source,
                .source_name = join(names_of(partitions), ","),
                .queue = parts.queue,
                .alerts = parts.alerts,
                .from_now = from_now,
                .shares = names_of(partitions)}),
        ended(std::async(std::launch::async, [this] { daemon.run(stop.get_token()); })) {}

  ~Term() { stop.request_stop(); }
  Term(const Term&) = delete;
  Term& operator=(const Term&) = delete;

  kafka::TopicSource source;
  Daemon daemon;
  std::stop_source stop;
  std::future<void> ended;  // Its destructor waits for the daemon.
};

}  // namespace

/// The worker while it is in the group.
class TopicWorker::Member {
 public:
  Member(const TopicWorkerParts& parts, const kafka::Cluster& cluster)
      : parts_(parts),
        cluster_(cluster),
        from_now_(parts.from_now),
        group_(cluster.options(), parts.source.group, parts.source.topics, [this] { give_up(); }) {}

  // The checkpoints are saved before the group hears that the partitions are free.
  ~Member() { give_up(); }
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;

  Status step() {
    if (const auto given = group_.poll(poll_period)) take(*given);
    if (term_ && term_->ended.wait_for(0s) == std::future_status::ready) term_->ended.get();
    Status status = term_ ? term_->daemon.status() : status_without_partitions();
    if (term_ && status.all_shards_up()) report(status);
    status.totals.add(earlier_);
    return status;
  }

 private:
  void take(const std::vector<Partition>& partitions) {
    waiting_since_.reset();
    if (partitions.empty()) {
      log::info("standing by: the group {} has no partition for this worker", parts_.source.group);
    } else {
      term_.emplace(parts_, cluster_, partitions, std::exchange(from_now_, false));
    }
  }

  void give_up() {
    if (term_) earlier_.add(term_->daemon.status().totals);
    term_.reset();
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

  void report(const Status& status) {
    if (Clock::now() < report_due_) return;
    report_due_ = Clock::now() + report_period;
    kafka::Offsets oldest = term_->source.offsets_in(status.shards.front().position);
    for (const ShardStatus& shard : status.shards) {
      std::ranges::transform(oldest, term_->source.offsets_in(shard.position), oldest.begin(),
                             std::ranges::min);
    }
    if (std::ranges::min(oldest) >= 0) group_.report(term_->source.partitions(), oldest);
  }

  const TopicWorkerParts& parts_;
  const kafka::Cluster& cluster_;
  bool from_now_;
  std::optional<Term> term_;
  std::optional<TimePoint> waiting_since_ = Clock::now();
  Totals earlier_;
  TimePoint report_due_;
  kafka::Group group_;
};

TopicWorker::TopicWorker(TopicWorkerParts parts) : parts_(std::move(parts)) {}

TopicWorker::~TopicWorker() = default;

void TopicWorker::run(const std::stop_token& stop) {
  const kafka::Cluster cluster(kafka::options_for(parts_.source.url, parts_.source.tls));
  if (!parts_.intake.open(stop)) return;
  // A group would wait for ever for a broker that refuses the password.
  Retry("Kafka").run(stop, [&] { find_partitions(cluster, parts_.source.topics); });
  Member member(parts_, cluster);
  while (!stop.stop_requested()) {
    Status status = member.step();
    const std::scoped_lock lock(mutex_);
    status_ = std::move(status);
  }
}

Status TopicWorker::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

std::vector<std::string> list_shares(const BrokerSourceOptions& source) {
  const kafka::Cluster cluster(kafka::options_for(source.url, source.tls));
  const std::vector<Partition> partitions = find_partitions(cluster, source.topics);
  if (partitions.empty()) throw unavailable("none of the topics in [source] exists yet");
  return names_of(partitions);
}

}  // namespace lockstep::daemon
