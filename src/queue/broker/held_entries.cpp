#include "queue/broker/held_entries.h"

#include <algorithm>

#include "queue/broker/envelope.h"

namespace lockstep::queue::broker {
namespace {

// Two changes can leave the change mark as it was.
constexpr Duration longest_trust = 10s;

uint64_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

}  // namespace

Record HeldEntries::holding(std::string slot, const Entry& entry) {
  return {.key = std::move(slot), .value = wrap(entry)};
}

void HeldEntries::append(std::span<const Record> records) {
  if (records.empty()) return;
  transport_.publish(channel_, records);
  size_ += std::ranges::count_if(records, [](const Record& one) { return !one.value.empty(); });
  const std::scoped_lock lock(mutex_);
  counted_at_ = {};
}

HeldEntries::Census HeldEntries::census() {
  Census census;
  transport_.scan(channel_, [&](const Record& record) {
    if (record.value.empty()) {
      census.erase(hash_of(record.key));
      return;
    }
    const Entry entry = unwrap(record.value, kind_);
    census[hash_of(record.key)] = {.fingerprint = hash_of(record.value),
                                   .key_hash = stable_hash(entry.order_key),
                                   .queued_at = entry.queued_at,
                                   .bytes = static_cast<uint32_t>(entry.body.size()),
                                   .state = entry.state};
  });
  size_ = census.size();
  return census;
}

void HeldEntries::fetch(Census wanted,
                        const std::function<void(const std::string&, Entry)>& visit) {
  if (wanted.empty()) return;
  transport_.scan(channel_, [&](const Record& record) {
    const auto found = wanted.find(hash_of(record.key));
    if (found == wanted.end() || found->second.fingerprint != hash_of(record.value)) return;
    wanted.erase(found);
    visit(record.key, unwrap(record.value, kind_));
  });
}

HeldEntries::Counts HeldEntries::counts() {
  const std::optional<uint64_t> mark = transport_.change_mark(channel_);
  {
    const std::scoped_lock lock(mutex_);
    const bool unchanged = counted_mark_ && (!mark || mark == counted_mark_);
    if (unchanged && Clock::now() - counted_at_ < longest_trust) return counts_;
  }
  Counts counts;
  for (const auto& [slot, summary] : census()) {
    ++(summary.state == State::dead ? counts.dead : counts.waiting);
  }
  const std::scoped_lock lock(mutex_);
  counted_mark_ = mark.value_or(UINT64_MAX);
  counted_at_ = Clock::now();
  return counts_ = counts;
}

}  // namespace lockstep::queue::broker
