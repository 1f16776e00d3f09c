#include "daemon/inbox.h"

#include "lane/schedule.h"

namespace lockstep::daemon {
namespace {

constexpr size_t most_bytes = size_t{1} << 20;
constexpr Duration stuck_after = 250ms;
constexpr Duration slow_step_memory = 10s;

}  // namespace

Parcel::Parcel(const change::Batch& contents, bool is_cluster, std::vector<uint16_t>& room)
    : batch(contents) {
  if (!is_cluster) return;
  room.clear();
  for (size_t i = 0; i < batch.keys.size(); ++i) room.push_back(redis::slot_of(batch.keys[i].name));
  slots = room;
}

bool Inbox::listens_to(lane::StreamId stream) const {
  return open_ && (stream == lane::live_stream || stream == replay_);
}

lane::Job& Inbox::tail(lane::StreamId stream) {
  if (jobs_.empty() || !jobs_.back().has_room(stream)) {
    bytes_ += jobs_.emplace_back(lane::Job{.stream = stream}).bytes();
  }
  return jobs_.back();
}

bool Inbox::deliver(const Parcel& parcel, lane::StreamId stream, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (listens_to(stream) && bytes_ >= most_bytes) {
    const Duration patience = std::max(stuck_after, 2 * slowest_step_);
    if (stop.stop_requested() || lane_seen_at_ < Clock::now() - patience) {
      close_locked();
    } else {
      emptied_.wait_for(lock, stuck_after / 5);
    }
  }
  if (!listens_to(stream)) return false;

  lane::Job& job = tail(stream);
  bytes_ -= job.bytes();
  job.absorb(parcel.batch,
             [&](size_t key) { return parcel.slots.empty() || slots_[parcel.slots[key]]; });
  bytes_ += job.bytes();
  const bool worth_waking = job.has_work() || job.batch.position;
  lock.unlock();
  if (worth_waking) filled_.notify_one();
  return true;
}

void Inbox::end_replay(lane::StreamId stream) {
  const std::scoped_lock lock(mutex_);
  if (listens_to(stream)) tail(stream).ends_replay = true;
  filled_.notify_one();
}

void Inbox::finish() {
  const std::scoped_lock lock(mutex_);
  finishing_ = true;
  filled_.notify_one();
}

void Inbox::listen(const redis::SlotSet& slots) {
  const std::scoped_lock lock(mutex_);
  slots_ = slots;
}

lane::StreamId Inbox::expect_replay() {
  const std::scoped_lock lock(mutex_);
  if (!open_) lane_seen_at_ = Clock::now();
  open_ = true;
  return ++replay_;
}

void Inbox::close() {
  const std::scoped_lock lock(mutex_);
  close_locked();
}

void Inbox::close_locked() {
  open_ = false;
  jobs_.clear();
  bytes_ = 0;
  filled_.notify_one();
  emptied_.notify_all();
}

// A lane that comes back has a shard that is slow, not dead. Were it cut off as soon again, it
// would replay the same backlog for ever. So nothing is forgotten until it has caught up.
void Inbox::note_step(bool caught_up) {
  const TimePoint now = Clock::now();
  const Duration step = now - lane_seen_at_;
  if (step < slowest_step_ && (!caught_up || now - slowest_step_at_ < slow_step_memory)) return;
  slowest_step_ = step;
  slowest_step_at_ = now;
}

Inbox::State Inbox::wait(TimePoint deadline, lane::Schedule& schedule) {
  const bool wanted = schedule.wants_jobs();
  const auto ready = [&] {
    return !open_ || finishing_ != finishing_seen_ || (wanted && !jobs_.empty());
  };
  std::unique_lock lock(mutex_);
  note_step(open_ && wanted && jobs_.empty() && !schedule.replaying());
  lane_seen_at_ = TimePoint::max();
  if (deadline > Clock::now()) filled_.wait_until(lock, deadline, ready);
  lane_seen_at_ = Clock::now();
  finishing_seen_ = finishing_;
  if (wanted && !jobs_.empty()) {
    for (lane::Job& job : jobs_) schedule.add(std::move(job));
    jobs_.clear();
    bytes_ = 0;
    emptied_.notify_all();
  }
  if (!open_) return State::closed;
  return finishing_ && jobs_.empty() ? State::finishing : State::open;
}

}  // namespace lockstep::daemon
