#include "queue/broker/envelope.h"

#include <algorithm>
#include <array>

#include "base/fields.h"
#include "queue/broker/transport.h"

namespace lockstep::queue::broker {
namespace {

constexpr std::string_view envelope_format = "lockstep-entry";
constexpr int envelope_version = 1;
constexpr size_t longest_envelope_cause = 2000;
constexpr std::array<std::string_view, 3> state_names{"pending", "parked", "dead"};

Entry read_entry(std::string_view bytes, Kind kind) {
  if (bytes.size() > max_record_bytes) {
    throw corrupt("oversized message: it has more than {} bytes", max_message_bytes);
  }
  FieldReader in(bytes);
  in.expect_format(envelope_format, envelope_version);
  Entry entry{.id = std::string(in.text("id")), .kind = kind};
  if (!is_plain_name(entry.id)) throw FieldReader::malformed("id", "is not a plain name");
  const auto* state = std::ranges::find(state_names, in.text("state"));
  if (state == state_names.end()) throw FieldReader::malformed("state", "is unknown");
  entry.state = static_cast<State>(state - state_names.begin());
  entry.order_key = in.text("ordering key");
  if (entry.order_key.size() > max_order_key_bytes) {
    throw FieldReader::malformed("ordering key", "is too long");
  }
  entry.queued_at = from_micros(in.number<int64_t>("queueing time"));
  entry.due = from_micros(in.number<int64_t>("due time"));
  entry.attempts = in.number<uint16_t>("count of attempts");
  entry.transient = in.number<uint8_t>("outage flag") != 0;
  entry.cause = in.text("cause").substr(0, longest_envelope_cause);
  entry.body = in.text("body").substr(0, max_message_bytes + 1);
  if (!in.at_end()) throw FieldReader::malformed("body", "is followed by more");
  return entry;
}

}  // namespace

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= max_name_bytes && std::ranges::all_of(name, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '-' || c == '_';
  });
}

std::string wrap(const Entry& entry) {
  FieldWriter out;
  out.text(envelope_format).number(envelope_version).text(entry.id);
  out.text(state_names.at(static_cast<size_t>(entry.state))).text(entry.order_key);
  out.number(to_micros(entry.queued_at)).number(to_micros(entry.due)).number(entry.attempts);
  out.number(entry.transient ? 1 : 0).text(entry.cause).text(entry.body);
  return out.take();
}

Entry unwrap(std::string_view bytes, Kind kind) {
  try {
    return read_entry(bytes, kind);
  } catch (const Error& error) {
    const std::string id = fmt::format("unreadable-{:016x}", stable_hash(bytes));
    return {.id = id,
            .kind = kind,
            .state = State::dead,
            .order_key = kind == Kind::write ? id : "",
            .queued_at = WallClock::now(),
            .cause = error.what(),
            .body = std::string(bytes.substr(0, max_message_bytes + 1))};
  }
}

}  // namespace lockstep::queue::broker
