#include "daemon/publish/replica_wait.h"

namespace lockstep::daemon {
namespace {

constexpr size_t most_held_bytes = size_t{10} << 20;

size_t bytes_of(const change::Batch& batch) {
  return 2 * sizeof(change::Batch) + batch.keys.bytes();
}

}  // namespace

void ReplicaWait::add(const change::Batch& batch) {
  if (batch.replicated_at) {
    waiting_.push_back(
        {.keys = batch.keys, .sweeps = batch.sweeps, .replicated_at = batch.replicated_at});
    bytes_ += bytes_of(batch);
  }
  if (batch.position) (waiting_.empty() ? position_ : waiting_.back().position) = batch.position;
}

void ReplicaWait::release(const change::Sink& publish) {
  while (!waiting_.empty() && waiting_.front().replicated_at->load() != TimePoint::max()) {
    const change::Batch& batch = waiting_.front();
    publish(batch);
    if (batch.position) position_ = batch.position;
    bytes_ -= bytes_of(batch);
    waiting_.pop_front();
  }
}

bool ReplicaWait::is_full() const { return bytes_ >= most_held_bytes; }

}  // namespace lockstep::daemon
