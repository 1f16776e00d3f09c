#pragma once

#include "broker/kafka/fetcher.h"
#include "sources/messages/readers/intake.h"

namespace lockstep::messages {

/// The messages of some partitions, as a source. Each partition is one of its shares.
class KafkaSource : public change::Source {
 public:
  /// Told how far every shard has stored each partition. It must not block.
  using OnFinished = std::function<void(kafka::Offsets)>;

  /// The cluster and the intake, which has been opened, must outlive it.
  KafkaSource(const kafka::Cluster& cluster, std::vector<kafka::Partition> partitions,
              Intake& intake, Intake::MakeReader make_reader, OnFinished on_finished)
      : cluster_(cluster),
        partitions_(std::move(partitions)),
        intake_(intake),
        make_reader_(std::move(make_reader)),
        on_finished_(std::move(on_finished)) {}

  std::optional<change::Position> open(const std::stop_token& stop) override;
  void follow(const change::Position& from, const change::Sink& sink,
              const std::stop_token& stop) override;
  void replay(const change::Position& from, const change::Sink& sink,
              const std::stop_token& stop) override;
  void reread(const change::Position& from, const change::Position& until, const change::Sink& sink,
              const std::stop_token& stop) override;
  void stored(std::span<const change::Position> checkpoints) override;
  [[nodiscard]] bool covers(const change::Position& a, const change::Position& b) const override;

 private:
  class Stream;

  /// An offset that the position does not give is negative.
  [[nodiscard]] kafka::Offsets offsets_in(const change::Position& position) const;

  const kafka::Cluster& cluster_;
  const std::vector<kafka::Partition> partitions_;
  Intake& intake_;
  const Intake::MakeReader make_reader_;
  const OnFinished on_finished_;
  std::mutex mutex_;
  std::unique_ptr<kafka::Fetcher> spare_;  // Rereads come too often to connect for each.
};

}  // namespace lockstep::messages
