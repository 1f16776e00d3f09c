#include "queue/message.h"

#include <cmath>

#include "base/fields.h"
#include "queue/entry.h"

namespace lockstep::queue {
namespace {

constexpr std::string_view format_name = "lockstep-message";
constexpr int format_version = 1;

void put(FieldWriter& out, const Deletes& deletes) {
  out.text("deletes").number(to_micros(deletes.not_before));
  for (const Key& key : deletes.keys) {
    out.text(key.field ? "field" : "key").number(key.database).text(key.name);
    if (key.field) out.text(*key.field);
  }
}

void put(FieldWriter& out, std::nullptr_t) { out.text("null"); }
void put(FieldWriter& out, int64_t value) { out.text("integer").number(value); }
void put(FieldWriter& out, const std::string& value) { out.text("text").text(value); }
void put(FieldWriter& out, double value) {
  if (!std::isfinite(value)) throw invalid("a parameter is {}, which SQL cannot hold", value);
  out.text("real").number(value);
}

void put(FieldWriter& out, const DeferredWrite& write) {
  if (write.statement.empty()) throw invalid("a deferred write needs the name of a statement");
  if (write.key.empty() || write.key.size() > max_order_key_bytes) {
    throw invalid("a deferred write needs a key of 1 to {} bytes to order it by, and has one of {}",
                  max_order_key_bytes, write.key.size());
  }
  out.text("write").text(write.statement).text(write.key);
  for (const auto& parameter : write.parameters) {
    std::visit([&](const auto& value) { put(out, value); }, parameter);
  }
  for (const std::string& name : write.invalidate) out.text("invalidate").text(name);
}

Deletes read_deletes(FieldReader& in) {
  Deletes deletes{.not_before = from_micros(in.number<int64_t>("not-before time"))};
  while (!in.at_end()) {
    const std::string_view tag = in.text("item tag");
    if (tag != "key" && tag != "field") throw FieldReader::malformed("item tag", "is unknown");
    Key& key = deletes.keys.emplace_back();
    key.database = in.number<uint16_t>("database");
    key.name = in.text("key");
    if (tag == "field") key.field = in.text("hash field");
  }
  return deletes;
}

DeferredWrite::Parameter read_parameter(std::string_view tag, FieldReader& in) {
  if (tag == "null") return nullptr;
  if (tag == "integer") return in.number<int64_t>("integer parameter");
  if (tag == "text") return std::string(in.text("text parameter"));
  if (tag != "real") throw FieldReader::malformed("item tag", "is unknown");
  const auto value = in.number<double>("real parameter");
  if (!std::isfinite(value)) throw FieldReader::malformed("real parameter", "is not finite");
  return value;
}

DeferredWrite read_write(FieldReader& in) {
  DeferredWrite write;
  write.statement = in.text("statement");
  write.key = in.text("ordering key");
  while (!in.at_end()) {
    const std::string_view tag = in.text("item tag");
    if (tag == "invalidate") {
      write.invalidate.emplace_back(in.text("key to invalidate"));
    } else {
      write.parameters.push_back(read_parameter(tag, in));
    }
  }
  return write;
}

}  // namespace

std::vector<Deletes> pack(std::vector<Key> keys, WallClock::time_point not_before) {
  // Upper bounds on what put() adds around a message and around each key.
  constexpr size_t room = max_message_bytes - 128;
  constexpr size_t framing = 32;
  std::vector<Deletes> messages;
  size_t used = 0;
  for (Key& key : keys) {
    const size_t size = framing + key.name.size() + (key.field ? key.field->size() : 0);
    if (messages.empty() || used + size > room) {
      messages.push_back({.not_before = not_before});
      used = 0;
    }
    messages.back().keys.push_back(std::move(key));
    used += size;
  }
  return messages;
}

std::string encode(const Message& message) {
  FieldWriter out;
  out.text(format_name).number(format_version);
  std::visit([&](const auto& content) { put(out, content); }, message);
  std::string bytes = out.take();
  if (bytes.size() > max_message_bytes) {
    throw invalid("a message of {} bytes is past the queue's limit of {}: send less in each",
                  bytes.size(), max_message_bytes);
  }
  return bytes;
}

Message decode(std::string_view bytes) {
  if (bytes.size() > max_message_bytes) {
    throw corrupt("oversized message: it has more than {} bytes", max_message_bytes);
  }
  FieldReader in(bytes);
  in.expect_format(format_name, format_version);
  const std::string_view kind = in.text("kind");
  if (kind == "deletes") return read_deletes(in);
  if (kind == "write") return read_write(in);
  throw FieldReader::malformed("kind", "is unknown");
}

}  // namespace lockstep::queue
