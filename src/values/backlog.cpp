#include "values/backlog.h"

namespace lockstep::values {
namespace {

size_t cost_of(const Backlog::Item& item) {
  constexpr size_t overhead = 100;
  return item.key.size() + overhead;
}

}  // namespace

size_t Backlog::add(std::vector<Item> items) {
  if (items.empty()) return 0;
  size_t dropped = 0;
  const std::scoped_lock lock(mutex_);
  for (Item& item : items) {
    const auto place = items_.lower_bound(item);
    if (place != items_.end() && *place == item) continue;
    if (bytes_ + cost_of(item) > most_bytes_) {
      ++dropped;
      continue;
    }
    bytes_ += cost_of(item);
    order_.push_back(items_.insert(place, std::move(item)));
  }
  added_.notify_one();
  return dropped;
}

std::vector<Backlog::Item> Backlog::take(size_t most, Duration patience,
                                         const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  added_.wait_for(lock, stop, patience, [&] { return !order_.empty(); });
  std::vector<Item> taken;
  for (; taken.size() < most && !order_.empty(); order_.pop_front()) {
    taken.push_back(std::move(items_.extract(order_.front()).value()));
    bytes_ -= cost_of(taken.back());
  }
  return taken;
}

size_t Backlog::size() const {
  const std::scoped_lock lock(mutex_);
  return order_.size();
}

}  // namespace lockstep::values
