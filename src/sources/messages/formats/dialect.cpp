#include "sources/messages/formats/dialect.h"

#include "base/errors.h"
#include "base/text.h"
#include "sources/messages/formats/spelling.h"

namespace lockstep::messages {

std::string required_text(JsonNode object, std::string_view name) {
  const JsonNode member = object[name];
  if (!member.is_string()) throw corrupt(R"(it has no text "{}")", name);
  return member.text();
}

std::optional<WallClock::time_point> commit_time(JsonNode count, Duration unit) {
  const std::optional<int64_t> units = parse_number<int64_t>(count.raw());
  if (!units || *units <= 0 || *units > Duration::max() / unit) return std::nullopt;
  return WallClock::time_point(*units * unit);
}

Reading read_untyped_string(std::string text, const Use& use, std::string_view doubt) {
  constexpr size_t uuid_bytes = 16;
  std::optional<std::string> bytes = from_base64(text);
  if (use.as_uuid) {  // That filter takes nothing but a BINARY(16).
    if (!bytes || bytes->size() > uuid_bytes) return unknown(doubt);
    bytes->resize(uuid_bytes, '\0');
    return {std::move(bytes)};
  }
  if (!bytes || text.empty()) return {std::move(text)};
  if (use.as_hex || text.ends_with('=')) return unknown(doubt);
  // So many words and numbers are also base64 that only its padding raises a doubt.
  return {std::move(text), {}, "text, and not as base64"};
}

}  // namespace lockstep::messages
