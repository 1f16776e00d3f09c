#include "daemon/inbox.h"

#include <utility>

namespace lockstep::daemon {
namespace {

constexpr size_t most_stream_bytes = size_t{1} << 20;
constexpr Duration stuck_after = 250ms;
constexpr Duration slow_step_memory = 10s;

}  // namespace

RoutedBatch::RoutedBatch(const change::Batch& contents, bool is_cluster,
                         std::vector<uint16_t>& room)
    : batch(contents) {
  if (!is_cluster) return;
  room.clear();
  for (size_t i = 0; i < batch.keys.size(); ++i) room.push_back(redis::slot_of(batch.keys[i].name));
  slots = room;
}

lane::Job& Inbox::Stream::tail(lane::StreamId id) {
  if (jobs.empty() || !jobs.back().has_room()) {
    bytes += jobs.emplace_back(lane::Job{.stream = id}).bytes();
  }
  return jobs.back();
}

bool Inbox::deliver(const RoutedBatch& routed, lane::StreamId id, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  auto found = streams_.find(id);
  for (; found != streams_.end() && found->second.bytes >= most_stream_bytes;
       found = streams_.find(id)) {
    // The daemon is stopping. Once a batch is left out, no later position may reach the lane.
    if (stop.stop_requested()) {
      streams_.erase(found);
      return false;
    }
    if (lane_seen_at_ < Clock::now() - std::max(stuck_after, 2 * slowest_step_)) {
      close_locked();
    } else {
      emptied_.wait_for(lock, stuck_after / 5);
    }
  }
  if (found == streams_.end()) return false;
  Stream& stream = found->second;

  const change::Batch& batch = routed.batch;
  lane::Job& job = stream.tail(id);
  if (id != lane::live_stream && !job.has_work() && batch.committed_at) {
    job.committed_at = Clock::now() - (WallClock::now() - *batch.committed_at);
  }
  stream.bytes -= job.bytes();
  job.absorb(batch, [&](size_t key) {
    // A family has keys on every shard.
    return routed.slots.empty() || slots_[routed.slots[key]] || batch.keys[key].is_family;
  });
  stream.bytes += job.bytes();
  const bool worth_waking = job.has_work() || job.batch.position;
  lock.unlock();
  if (worth_waking) filled_.notify_one();
  return true;
}

void Inbox::end(lane::StreamId id) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = streams_.find(id); found != streams_.end()) {
    found->second.tail(id).ends_stream = true;
  }
  filled_.notify_one();
}

void Inbox::post(lane::Event outcome) {
  const std::scoped_lock lock(mutex_);
  outcomes_.push_back(std::move(outcome));
  filled_.notify_one();
}

void Inbox::finish(TimePoint deadline) {
  const std::scoped_lock lock(mutex_);
  finish_by_ = deadline;
  filled_.notify_one();
}

void Inbox::open(const redis::SlotSet& slots) {
  const std::scoped_lock lock(mutex_);
  slots_ = slots;
  streams_[lane::live_stream];
  is_open_ = true;
  lane_seen_at_ = Clock::now();
}

void Inbox::listen(const redis::SlotSet& slots) {
  const std::scoped_lock lock(mutex_);
  slots_ = slots;
}

void Inbox::expect(const lane::Replay& replay) {
  const std::scoped_lock lock(mutex_);
  if (!is_open_) return;
  if (replay.replaces_others) {
    streams_.erase(streams_.upper_bound(lane::live_stream), streams_.end());
    emptied_.notify_all();
  }
  streams_[replay.stream];
}

bool Inbox::expects(lane::StreamId id) const {
  const std::scoped_lock lock(mutex_);
  return streams_.contains(id);
}

void Inbox::close() {
  const std::scoped_lock lock(mutex_);
  close_locked();
}

void Inbox::close_locked() {
  is_open_ = false;
  streams_.clear();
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

bool Inbox::has_news(const Wants& wants) const {
  return !is_open_ || finish_by_ || !outcomes_.empty() ||
         std::ranges::any_of(streams_, [&](const auto& stream) {
           return !stream.second.jobs.empty() && wants(stream.first);
         });
}

bool Inbox::wait(TimePoint deadline, const Wants& wants, std::vector<lane::Event>& events) {
  std::unique_lock lock(mutex_);
  note_step(streams_.size() == 1 && streams_.begin()->second.jobs.empty() &&
            wants(lane::live_stream));
  lane_seen_at_ = TimePoint::max();
  if (deadline > Clock::now()) filled_.wait_until(lock, deadline, [&] { return has_news(wants); });
  lane_seen_at_ = Clock::now();

  for (auto at = streams_.begin(); at != streams_.end();) {
    auto& [id, stream] = *at;
    const bool is_taken = !stream.jobs.empty() && (finish_by_ || wants(id));
    const bool ends = is_taken && stream.jobs.back().ends_stream;
    if (is_taken) {
      std::ranges::move(stream.jobs, std::back_inserter(events));
      stream.jobs.clear();
      stream.bytes = 0;
      emptied_.notify_all();
    }
    at = ends ? streams_.erase(at) : std::next(at);
  }
  std::ranges::move(outcomes_, std::back_inserter(events));
  outcomes_.clear();
  if (finish_by_)
    events.emplace_back(lane::event::Finish{*std::exchange(finish_by_, std::nullopt)});
  return is_open_;
}

}  // namespace lockstep::daemon
