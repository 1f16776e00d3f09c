#include "lane/schedule.h"

#include <algorithm>

namespace lockstep::lane {
namespace {

constexpr size_t most_second_bytes = size_t{10} << 20;

// Read replicas give no signal that a lane could wait on.
constexpr Duration replica_poll = 20ms;

}  // namespace

void Schedule::rewind(change::Position from, StreamId replay) {
  position_ = std::move(from);
  replay_ = replay;
}

bool Schedule::wants_jobs() const {
  return first_.jobs.empty() && second_bytes_ < most_second_bytes;
}

void Schedule::add(Job job) { first_.jobs.push_back(std::move(job)); }

TimePoint Schedule::second_due(const Job& job) const {
  if (!job.has_work() || delay_ == Duration::zero()) return TimePoint::min();
  const change::Batch& batch = job.batch;
  const TimePoint readable = batch.replicated_at
                                 ? std::max(batch.visible_at, batch.replicated_at->load())
                                 : batch.visible_at;
  return readable == TimePoint::max() ? readable : readable + delay_;
}

std::optional<Schedule::Step> Schedule::next(TimePoint now, size_t most_keys) {
  const bool second_is_due = !second_.jobs.empty() && second_due(second_.jobs.front()) <= now;
  const bool is_second = second_is_due && (seconds_turn_ || first_.jobs.empty());
  const Stage& stage = is_second ? second_ : first_;
  if (stage.jobs.empty()) return std::nullopt;
  const Job& job = stage.jobs.front();
  // A first delete that comes as late as the second would is as good as both.
  if (!is_second && stage.keys_done == 0) front_needs_second_ = now < second_due(job);
  return Step{.job = &job,
              .begin = stage.keys_done,
              .end = std::min(job.batch.keys.size(), stage.keys_done + most_keys),
              .is_second = is_second,
              .is_final = is_second || !front_needs_second_};
}

void Schedule::done(const Step& step) {
  seconds_turn_ = !step.is_second;
  Stage& stage = step.is_second ? second_ : first_;
  stage.keys_done = step.end;
  if (step.end < step.job->batch.keys.size()) return;
  stage.keys_done = 0;
  if (step.is_second) {
    retire();
  } else {
    Job job = std::move(first_.jobs.front());
    first_.jobs.pop_front();
    if (step.is_final) job.batch = {.position = std::move(job.batch.position)};
    await_second(std::move(job));
  }
  while (!second_.jobs.empty() && !second_.jobs.front().has_work()) retire();
}

// Jobs that are due at almost the same time merge, which keeps one-row transactions small and
// deletes a hot key once.
void Schedule::await_second(Job job) {
  if (!second_.jobs.empty()) {
    Job& last = second_.jobs.back();
    const bool close =
        !job.has_work() || job.batch.visible_at - last.first_visible_at < delay_ / 20;
    if (close && last.has_room(job.stream) && (second_.jobs.size() > 1 || second_.keys_done == 0)) {
      second_bytes_ -= last.bytes();
      last.absorb(job.batch, [](size_t) { return true; });
      last.ends_replay = job.ends_replay;
      second_bytes_ += last.bytes();
      return;
    }
  }
  second_bytes_ += job.bytes();
  second_.jobs.push_back(std::move(job));
}

void Schedule::retire() {
  Job& job = second_.jobs.front();
  second_bytes_ -= job.bytes();
  if (job.stream == replay_) {
    if (job.batch.position) position_ = std::move(*job.batch.position);
    if (job.ends_replay) replay_ = live_stream;
  }
  second_.jobs.pop_front();
}

void Schedule::repeat_later(change::SweepRequest request, TimePoint now) {
  await_second(
      {.batch = {.sweeps = {std::move(request)}, .visible_at = now}, .first_visible_at = now});
}

void Schedule::cancel_sweeps() {
  for (Job& job : second_.jobs) {
    second_bytes_ -= job.bytes();
    job.batch.sweeps.clear();
    second_bytes_ += job.bytes();
  }
}

TimePoint Schedule::next_due(TimePoint now) const {
  if (!first_.jobs.empty()) return now;
  if (second_.jobs.empty()) return TimePoint::max();
  const TimePoint due = second_due(second_.jobs.front());
  return due == TimePoint::max() ? now + replica_poll : std::max(due, now);
}

const Job* Schedule::oldest() const { return first_.jobs.empty() ? nullptr : &first_.jobs.front(); }

}  // namespace lockstep::lane
