#include "daemon/delete_record.h"

#include "rules/family.h"

namespace lockstep::daemon {
namespace {

constexpr size_t most_sweep_reasons = 256;
constexpr size_t longest_glob = 200;

uint64_t hash_of(std::string_view key, uint16_t database) {
  return std::hash<std::string_view>()(key) + database;
}

// A long one is cut to a wider one.
std::string short_glob(std::string_view glob) {
  if (glob.size() <= longest_glob) return std::string(glob);
  return std::string(glob.substr(0, glob.find_last_not_of('\\', longest_glob) + 1)) + "*";
}

bool family_holds(std::string_view glob, std::string_view key) {
  return key.starts_with(glob.substr(0, glob.find_first_of("*\\"))) &&
         rules::Family(glob).holds(key);
}

}  // namespace

DeleteRecord::DeleteRecord(TimePoint now, size_t capacity)
    : started_(now),
      deletes_(2 * capacity),
      requests_(capacity),
      origins_(capacity),
      families_(capacity),
      sweeps_(most_sweep_reasons) {}

void DeleteRecord::on_batch(const change::Batch& batch, TimePoint now) {
  if (batch.keys.empty()) return;
  const std::scoped_lock lock(mutex_);
  size_t next = 0;
  const auto add_until = [&](size_t end, Request::Kind kind, uint64_t cause) {
    for (; next < end; ++next) {
      const rules::Key key = batch.keys[next];
      const uint64_t name = key.is_family ? families_.add({short_glob(key.name), key.database})
                                          : hash_of(key.name, key.database);
      requests_.add({name, now, cause, kind, key.is_family});
    }
  };
  for (const change::Origins::Run& run : batch.origins.runs()) {
    add_until(run.begin, Request::Kind::unknown, 0);
    add_until(run.end, Request::Kind::change, origins_.add(run.origin));
  }
  add_until(batch.keys.size(), Request::Kind::unknown, 0);
}

void DeleteRecord::on_deleted(std::span<const rules::Key> keys, TimePoint now) {
  const std::scoped_lock lock(mutex_);
  for (const rules::Key& key : keys) deletes_.add({hash_of(key.name, key.database), now});
}

void DeleteRecord::on_swept(const rules::Key& key, const std::string& reason, TimePoint now) {
  const uint64_t hash = hash_of(key.name, key.database);
  const std::scoped_lock lock(mutex_);
  uint64_t known = sweeps_.end();
  while (known > sweeps_.begin() && sweeps_[known - 1] != reason) --known;
  const uint64_t cause = known > sweeps_.begin() ? known - 1 : sweeps_.add(reason);
  requests_.add({hash, now, cause, Request::Kind::sweep});
  deletes_.add({hash, now});
}

DeleteRecord::Memory DeleteRecord::recall(std::string_view key, uint16_t database) const {
  const uint64_t hash = hash_of(key, database);
  const std::scoped_lock lock(mutex_);
  Memory memory{deletes_.begin() == 0 ? started_ : deletes_[deletes_.begin()].at};
  std::vector<TimePoint> times;
  for (uint64_t i = deletes_.begin(); i < deletes_.end(); ++i) {
    if (deletes_[i].key == hash) times.push_back(deletes_[i].at);
  }
  if (times.empty()) return memory;
  memory.deleted = times.back();
  const std::optional<Request> request = last_request(key, database, times.back());
  if (!request) return memory;
  memory.cause = cause_of(*request);
  std::erase_if(times, [&](TimePoint at) { return at < request->at; });
  if (times.size() > 1) memory.first = times.front();
  return memory;
}

std::optional<DeleteRecord::Request> DeleteRecord::last_request(std::string_view key,
                                                                uint16_t database,
                                                                TimePoint until) const {
  const uint64_t hash = hash_of(key, database);
  const auto names_key = [&](const Request& request) {
    if (!request.is_family) return request.key == hash;
    const FamilyName& family = families_[request.key];
    return family.database == database && family_holds(family.glob, key);
  };
  for (uint64_t i = requests_.end(); i-- > requests_.begin();) {
    if (requests_[i].at <= until && names_key(requests_[i])) return requests_[i];
  }
  return std::nullopt;
}

// An origin outlives its requests, since each has at least one.
std::optional<DeleteRecord::Cause> DeleteRecord::cause_of(const Request& request) const {
  if (request.kind == Request::Kind::unknown) return Cause();
  if (request.kind == Request::Kind::change) return Cause{.change = origins_[request.cause]};
  if (request.cause < sweeps_.begin()) return std::nullopt;
  return Cause{.sweep = sweeps_[request.cause]};
}

}  // namespace lockstep::daemon
