#include "daemon/delete_record.h"

#include <algorithm>
#include <cstring>

#include "rules/family.h"

namespace lockstep::daemon {
namespace {

// With std::hash, each delete would cost twice as much to remember.
[[gnu::always_inline]] inline uint64_t hash_of(std::string_view key, uint16_t database) {
  constexpr size_t width = sizeof(uint64_t);
  constexpr uint64_t odd_constant = 0x9E3779B97F4A7C15;
  if (key.size() < width) return std::hash<std::string_view>()(key) + database;
  uint64_t hash = (key.size() << 16 | database) * odd_constant;
  const auto mix = [&](size_t at) {
    uint64_t word = 0;
    std::memcpy(&word, key.data() + at, width);
    hash = (hash ^ word) * odd_constant;
    hash ^= hash >> 32;
  };
  for (size_t at = 0; at + width < key.size(); at += width) mix(at);
  mix(key.size() - width);
  return hash;
}

bool stands_for(const rules::Key& named, std::string_view key, uint16_t database) {
  if (named.database != database) return false;
  if (!named.is_family) return named.name == key;
  return key.starts_with(named.name.substr(0, named.name.find_first_of("*\\"))) &&
         rules::Family(named.name).holds(key);
}

}  // namespace

size_t DeleteRecord::Request::bytes() const {
  constexpr size_t of_allocations = 48;
  return sizeof(Request) + of_allocations + keys.bytes() +
         origins.runs().size() * sizeof(change::Origins::Run) + (sweep ? sweep->size() : 0);
}

std::optional<DeleteRecord::Cause> DeleteRecord::Request::cause_of(std::string_view key,
                                                                   uint16_t database) const {
  for (size_t i = keys.size(); i-- > 0;) {
    if (!stands_for(keys[i], key, database)) continue;
    const change::Origin* origin = origins.of(i);
    return Cause{origin != nullptr ? std::optional(*origin) : std::nullopt, sweep};
  }
  return std::nullopt;
}

DeleteRecord::DeleteRecord(TimePoint now, Limits limits) : started_(now), limits_(limits) {
  deletes_.reserve(limits.deletes);
}

void DeleteRecord::on_batch(const change::Batch& batch, TimePoint now) {
  if (batch.keys.empty()) return;
  Request request{now, batch.keys, batch.origins};
  const std::scoped_lock lock(mutex_);
  add_request(std::move(request));
}

void DeleteRecord::on_deleted(std::span<const rules::Key> keys, TimePoint now) {
  const std::scoped_lock lock(mutex_);
  add_deletes(keys, now);
}

void DeleteRecord::on_swept(const rules::Key& key, const std::string& reason, TimePoint now) {
  const std::scoped_lock lock(mutex_);
  Request request{.at = now, .sweep = reason};
  if (!requests_.empty() && requests_.back().at == now && requests_.back().sweep == reason) {
    request_bytes_ -= requests_.back().bytes();
    request = std::move(requests_.back());
    requests_.pop_back();
  }
  request.keys.add(key);
  add_request(std::move(request));
  add_deletes({&key, 1}, now);
}

void DeleteRecord::add_deletes(std::span<const rules::Key> keys, TimePoint now) {
  uint64_t number = delete_count_;
  delete_count_ += keys.size();
  deletes_.resize(std::min<uint64_t>(delete_count_, limits_.deletes));
  const std::span<Delete> ring(deletes_);
  const size_t mask = limits_.deletes - 1;
  for (const rules::Key& key : keys) ring[number++ & mask] = {hash_of(key.name, key.database), now};
}

void DeleteRecord::add_request(Request request) {
  request_bytes_ += request.bytes();
  requests_.push_back(std::move(request));
  for (; request_bytes_ > limits_.cause_bytes; requests_.pop_front()) {
    request_bytes_ -= requests_.front().bytes();
  }
}

DeleteRecord::Memory DeleteRecord::recall(std::string_view key, uint16_t database) const {
  const uint64_t hash = hash_of(key, database);
  const std::scoped_lock lock(mutex_);
  const uint64_t oldest = delete_count_ - deletes_.size();
  Memory memory{oldest == 0 ? started_ : deletes_[oldest % limits_.deletes].at};
  std::vector<TimePoint> times;
  for (uint64_t number = oldest; number < delete_count_; ++number) {
    const Delete& made = deletes_[number % limits_.deletes];
    if (made.key == hash) times.push_back(made.at);
  }
  if (times.empty()) return memory;
  memory.deleted = times.back();
  for (size_t i = requests_.size(); i-- > 0 && !memory.cause;) {
    const Request& request = requests_[i];
    if (request.at <= times.back()) memory.cause = request.cause_of(key, database);
    if (!memory.cause) continue;
    std::erase_if(times, [&](TimePoint at) { return at < request.at; });
    if (times.size() > 1) memory.first = times.front();
  }
  return memory;
}

}  // namespace lockstep::daemon
