#pragma once

#include <deque>

#include "change/source.h"

namespace lockstep::daemon {

/// Workers cannot see the read replicas. So a publisher keeps each batch until they have it, and
/// then publishes it again.
class ReplicaWait {
 public:
  /// Takes every batch, in order, once it has been published.
  void add(const change::Batch& batch);

  /// Shows the batches that the replicas now have, and forgets them.
  void release(const change::Sink& publish);

  [[nodiscard]] bool is_full() const;
  /// The last position before which nothing waits.
  [[nodiscard]] const std::optional<change::Position>& position() const { return position_; }

 private:
  std::deque<change::Batch> waiting_;
  size_t bytes_ = 0;
  std::optional<change::Position> position_;
};

}  // namespace lockstep::daemon
