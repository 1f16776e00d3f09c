#include "sources/messages/readers/deliveries.h"

#include <algorithm>

#include "base/random.h"
#include "base/text.h"

namespace lockstep::messages {

void Deliveries::start_run() {
  const std::scoped_lock lock(mutex_);
  prefix_ = "rabbitmq/1 " + random_token() + " ";
  taken_ = acknowledged_ = before_connection_ = 0;
}

void Deliveries::start_connection() {
  const std::scoped_lock lock(mutex_);
  before_connection_ = taken_;
  wants_new_connection_ = false;
}

void Deliveries::take(uint64_t tag) {
  const std::scoped_lock lock(mutex_);
  taken_ = before_connection_ + tag;
}

change::Position Deliveries::position() const {
  const std::scoped_lock lock(mutex_);
  return prefix_ + std::to_string(taken_);
}

std::optional<uint64_t> Deliveries::finish(std::span<const change::Position> checkpoints) {
  const std::scoped_lock lock(mutex_);
  uint64_t finished = checkpoints.empty() ? 0 : taken_;
  for (const change::Position& checkpoint : checkpoints)
    finished = std::min(finished, count_in(checkpoint));
  if (wants_new_connection_ || finished <= std::max(acknowledged_, before_connection_)) {
    return std::nullopt;
  }
  acknowledged_ = finished;
  return finished - before_connection_;
}

Deliveries::Gap Deliveries::rewind(const change::Position& from) {
  const std::scoped_lock lock(mutex_);
  const uint64_t count = count_in(from);
  if (count >= taken_) return Gap::none;
  if (count < acknowledged_) return Gap::lost;
  wants_new_connection_ = true;
  return Gap::redelivered;
}

bool Deliveries::wants_new_connection() const {
  const std::scoped_lock lock(mutex_);
  return wants_new_connection_;
}

bool Deliveries::covers(const change::Position& a, const change::Position& b) const {
  const std::scoped_lock lock(mutex_);
  return count_in(a) <= count_in(b);
}

uint64_t Deliveries::count_in(const change::Position& position) const {
  if (!position.starts_with(prefix_)) return 0;
  return parse_number<uint64_t>(std::string_view(position).substr(prefix_.size())).value_or(0);
}

}  // namespace lockstep::messages
