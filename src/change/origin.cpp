#include "change/origin.h"

#include <algorithm>

namespace lockstep::change {

void Origin::merge(const Origin& later) {
  if (table == nullptr || is_same_change(later)) return;
  const uint32_t all = changes + later.changes;
  *this = later;
  changes = all;
}

void Origins::add(size_t begin, size_t end, const Origin& origin) {
  if (begin == end || origin.table == nullptr) return;
  if (!runs_.empty() && runs_.back().end == begin && runs_.back().origin.is_same_change(origin)) {
    runs_.back().end = static_cast<uint32_t>(end);
  } else {
    runs_.push_back({static_cast<uint32_t>(begin), static_cast<uint32_t>(end), origin});
  }
}

const Origin* Origins::of(size_t key) const {
  const auto run = std::ranges::upper_bound(runs_, key, {}, &Run::end);
  return run != runs_.end() && run->begin <= key ? &run->origin : nullptr;
}

}  // namespace lockstep::change
