#include "sources/mysql/binlog/gtid.h"

#include <algorithm>

namespace lockstep::binlog {

GtidSet::Entry& GtidSet::entry_for(const Gtid::Origin& origin) {
  if (recent_ < entries_.size() && entries_[recent_].origin == origin) return entries_[recent_];
  auto found = std::ranges::lower_bound(entries_, origin, {}, &Entry::origin);
  if (found == entries_.end() || found->origin != origin) {
    found = entries_.insert(found, {.origin = origin});
  }
  recent_ = found - entries_.begin();
  return *found;
}

void GtidSet::insert(const Gtid::Origin& origin, uint32_t server_id, Interval interval) {
  Entry& entry = entry_for(origin);
  std::vector<Interval>& intervals = entry.intervals;
  if (origin.flavor == row::Flavor::mariadb) {
    if (!intervals.empty() && intervals.front().last >= interval.last) return;
    entry.server_id = server_id;
    intervals.assign(1, {0, interval.last});
    return;
  }
  // MySQL's numbers are below 2^63, so adding one cannot overflow.
  if (!intervals.empty() && intervals.back().last + 1 == interval.first) {
    intervals.back().last = interval.last;
    return;
  }
  const auto first = std::ranges::partition_point(
      intervals, [&](const Interval& other) { return other.last + 1 < interval.first; });
  const auto end = std::ranges::partition_point(
      intervals, [&](const Interval& other) { return other.first <= interval.last + 1; });
  if (first >= end) {
    intervals.insert(first, interval);
    return;
  }
  *first = {std::min(first->first, interval.first), std::max((end - 1)->last, interval.last)};
  intervals.erase(first + 1, end);
}

bool GtidSet::holds(const Gtid::Origin& origin, uint32_t server_id, Interval interval) const {
  const auto entry = std::ranges::lower_bound(entries_, origin, {}, &Entry::origin);
  if (entry == entries_.end() || entry->origin != origin) return false;
  const auto found = std::ranges::lower_bound(entry->intervals, interval.last, {}, &Interval::last);
  if (found == entry->intervals.end() || found->first > interval.first) return false;
  return origin.flavor == row::Flavor::mysql || found->last > interval.last ||
         entry->server_id == server_id;
}

void GtidSet::add(const Gtid& gtid) {
  // Without gtid_strict_mode a domain's numbers can go back, and the position goes with them.
  if (gtid.origin.flavor == row::Flavor::mariadb) entry_for(gtid.origin).intervals.clear();
  insert(gtid.origin, gtid.server_id, {gtid.number, gtid.number});
}

void GtidSet::add(const GtidSet& other) {
  for (const Entry& entry : other.entries_) {
    for (const Interval interval : entry.intervals) insert(entry.origin, entry.server_id, interval);
  }
}

bool GtidSet::contains(const Gtid& gtid) const {
  return holds(gtid.origin, gtid.server_id, {gtid.number, gtid.number});
}

bool GtidSet::contains(const GtidSet& other) const {
  return std::ranges::all_of(other.entries_, [&](const Entry& entry) {
    return std::ranges::all_of(entry.intervals, [&](Interval interval) {
      return holds(entry.origin, entry.server_id, interval);
    });
  });
}

}  // namespace lockstep::binlog
