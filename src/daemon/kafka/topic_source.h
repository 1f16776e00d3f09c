#pragma once

#include "daemon/broker/intake.h"
#include "daemon/kafka/cluster.h"

namespace lockstep::daemon::kafka {

/// The messages of some partitions, as a source. Each partition is one of its shares.
class TopicSource : public change::Source {
 public:
  /// The cluster and the intake, which has been opened, must outlive it.
  TopicSource(const Cluster& cluster, std::vector<Partition> partitions, Intake& intake)
      : cluster_(cluster), partitions_(std::move(partitions)), intake_(intake) {}

  std::optional<change::Position> open(const std::stop_token& stop) override;
  void follow(const change::Position& from, const change::Sink& sink,
              const std::stop_token& stop) override;
  void replay(const change::Position& from, const change::Sink& sink,
              const std::stop_token& stop) override;
  [[nodiscard]] bool covers(const change::Position& a, const change::Position& b) const override;

  [[nodiscard]] const std::vector<Partition>& partitions() const { return partitions_; }
  /// An offset that the position does not give is negative.
  [[nodiscard]] Offsets offsets_in(const change::Position& position) const;

 private:
  class Stream;

  const Cluster& cluster_;
  const std::vector<Partition> partitions_;
  Intake& intake_;
};

}  // namespace lockstep::daemon::kafka
