#include "daemon/deferred/letter_report.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "base/timestamp.h"

namespace lockstep::daemon {
namespace {

constexpr size_t most_keys_in_json = 100;
constexpr size_t most_bytes_in_text = 100;

std::optional<queue::Message> readable_message(const queue::Entry& entry) {
  try {
    return queue::decode(entry.body);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string_view state_of(const queue::Entry& entry) {
  return entry.state == queue::State::dead ? "dead" : "parked";
}

Json to_json(const std::string& text) { return printable(text); }
Json to_json(const auto& value) { return value; }

void add_content(const queue::Deletes& deletes, Json::Object& json) {
  Json::Array keys;
  for (const queue::Key& key : deletes.keys) {
    if (keys.size() == most_keys_in_json) break;
    keys.emplace_back(Json::Object{{"key", printable(key.name)},
                                   {"field", key.field ? to_json(*key.field) : Json()},
                                   {"database", key.database}});
  }
  json.emplace_back("key_count", deletes.keys.size());
  json.emplace_back("keys", std::move(keys));
}

void add_content(const DeferredWrite& write, Json::Object& json) {
  Json::Array parameters;
  for (const auto& parameter : write.parameters) {
    parameters.push_back(std::visit([](const auto& value) { return to_json(value); }, parameter));
  }
  json.emplace_back("statement", printable(write.statement));
  json.emplace_back("key", printable(write.key));
  json.emplace_back("parameters", std::move(parameters));
}

std::string brief(std::string_view text) {
  return printable(text.substr(0, most_bytes_in_text)) +
         (text.size() > most_bytes_in_text ? "..." : "");
}

std::string summary(const queue::Deletes& deletes) {
  const size_t count = deletes.keys.size();
  if (count == 0) return "delete nothing";
  return fmt::format("delete {}{}", brief(deletes.keys.front().name),
                     count > 1 ? fmt::format(" and {} more", count - 1) : "");
}

std::string summary(const DeferredWrite& write) {
  return fmt::format("write {} for {}", brief(write.statement), brief(write.key));
}

}  // namespace

Json letter_json(const queue::Entry& entry) {
  Json::Object json{{"id", printable(entry.id)},
                    {"kind", entry.kind == queue::Kind::write ? "write" : "deletes"},
                    {"state", state_of(entry)},
                    {"queued_at", format_time(entry.queued_at)},
                    {"attempts", entry.attempts},
                    {"cause", printable(entry.cause)}};
  if (const auto message = readable_message(entry)) {
    std::visit([&](const auto& content) { add_content(content, json); }, *message);
  }
  return json;
}

std::string letter_text(const queue::Entry& entry) {
  const auto message = readable_message(entry);
  const std::string content =
      message ? std::visit([](const auto& one) { return summary(one); }, *message) : "unreadable";
  std::string text = fmt::format("{}  {:6}  {}  {}\n", printable(entry.id), state_of(entry),
                                 format_time(entry.queued_at), content);
  if (entry.state == queue::State::dead) text += fmt::format("    {}\n", printable(entry.cause));
  return text;
}

}  // namespace lockstep::daemon
