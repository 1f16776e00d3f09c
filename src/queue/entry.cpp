#include "queue/entry.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/random.h"
#include "base/text.h"

namespace lockstep::queue {

Producer::Producer() : name_(random_token(8)) {}

Entry Producer::make_entry(const Message& message) {
  Entry entry{.body = encode(message)};
  if (const auto* write = std::get_if<DeferredWrite>(&message)) {
    entry.kind = Kind::write;
    entry.order_key = write->key;
  } else {
    entry.due = std::get<Deletes>(message).not_before;
  }
  entry.id = fmt::format("{}-{}", name_, issued_++);

  const int64_t now = to_micros(WallClock::now());
  int64_t last = last_micros_;
  while (!last_micros_.compare_exchange_weak(last, std::max(now, last + 1))) {
  }
  entry.queued_at = from_micros(std::max(now, last + 1));
  return entry;
}

std::optional<uint64_t> Producer::serial_of(std::string_view id) const {
  if (!id.starts_with(name_ + '-')) return std::nullopt;
  const auto serial = parse_number<uint64_t>(id.substr(name_.size() + 1));
  return serial && *serial < issued_ ? serial : std::nullopt;
}

std::string_view producer_of(std::string_view id) { return id.substr(0, id.find('-')); }

}  // namespace lockstep::queue
