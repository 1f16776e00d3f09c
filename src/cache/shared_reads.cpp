#include "cache/shared_reads.h"

#include <algorithm>

namespace lockstep::cache {

SharedReads::Member::Member(SharedReads& reads, std::string name, TimePoint deadline)
    : reads_(reads), name_(std::move(name)) {
  const std::scoped_lock lock(reads_.mutex_);
  std::shared_ptr<Group>& group = reads_.open_groups_[name_];
  if (!group) group = std::make_shared<Group>();
  group_ = group;
  number_ = group->joined++;
  group->deadline = is_leader() ? deadline : std::min(group->deadline, deadline);
}

SharedReads::Member::~Member() {
  if (!is_leader()) return;
  const std::scoped_lock lock(reads_.mutex_);
  close();
  group_->over = true;
  group_->ended.notify_all();
}

std::optional<Value> SharedReads::Member::await(TimePoint limit) {
  std::unique_lock lock(reads_.mutex_);
  const bool over = group_->ended.wait_until(lock, limit, [&] { return group_->over; });
  if (!over || number_ >= group_->served) return std::nullopt;
  lock.unlock();  // Nothing changes once it is over, and the value may be large.
  return group_->answer;
}

TimePoint SharedReads::Member::deadline() const {
  const std::scoped_lock lock(reads_.mutex_);
  return group_->deadline;
}

void SharedReads::Member::begin_look() {
  const std::scoped_lock lock(reads_.mutex_);
  group_->served = group_->joined;
}

void SharedReads::Member::begin_load() {
  const std::scoped_lock lock(reads_.mutex_);
  close();
  group_->served = group_->joined;
}

void SharedReads::Member::publish(const Value& answer) {
  std::unique_lock lock(reads_.mutex_);
  if (group_->served <= 1) return;
  lock.unlock();  // Followers read the answer only after this member is gone.
  group_->answer = answer;
}

void SharedReads::Member::close() {
  if (group_->open) reads_.open_groups_.erase(name_);
  group_->open = false;
}

}  // namespace lockstep::cache
