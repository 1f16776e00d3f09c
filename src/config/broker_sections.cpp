#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "config/sections.h"
#include "config/variables.h"
#include "queue/broker/envelope.h"

namespace lockstep::config {
namespace {

std::string read_url(const Section& section, const std::vector<std::string>& schemes) {
  section.require("url", R"("kafka://127.0.0.1:9092")");
  std::string url;
  section.with_text("url", [&](const std::string& text) {
    url = trim(expand_variables(text));
    const std::string scheme = parse_url(url, 1).scheme;
    if (std::ranges::find(schemes, scheme) == schemes.end()) {
      throw invalid("must start with {}://", join(schemes, ":// or "));
    }
    url.replace(0, scheme.size(), scheme);
  });
  return url;
}

}  // namespace

std::string checked_name(const std::string& name) {
  if (queue::broker::is_plain_name(name)) return name;
  throw invalid("must be 1 to {} letters, digits, dots, dashes and underscores",
                queue::broker::max_name_bytes);
}

std::optional<messages::BrokerSourceOptions> read_source(const Section& section) {
  if (!section.exists()) return std::nullopt;
  std::vector<std::string> formats{"lockstep"};
  formats.insert(formats.end(), messages::format_names.begin(), messages::format_names.end());
  messages::BrokerSourceOptions options{
      .url = read_url(section, {"kafka", "kafkas", "amqp", "amqps"}),
      .tls = read_tls_files(section)};
  if (const auto format = section.choice("format", formats).value_or(0); format > 0) {
    options.format = static_cast<messages::Format>(format - 1);
  }
  if (!options.is_kafka()) {
    for (const std::string_view key : {"topics", "group"}) {
      if (section.has(key)) section.fail(key, "is for Kafka: with RabbitMQ, name a `queue`");
    }
    section.require("queue", R"("canal.changes")");
    section.require("format", R"("canal")");
    options.queue = *section.text("queue");
    return options;
  }
  if (section.has("queue")) section.fail("queue", "is for RabbitMQ: with Kafka, name `topics`");
  section.require("topics", R"(["lockstep.changes"])");
  section.require("group", R"("cache-eu")");
  section.with_text("group", [&](const std::string& name) { options.group = checked_name(name); });
  section.with_each_text("topics", [&](const std::string& name) {
    if (std::ranges::count(options.topics, name) == 0) options.topics.push_back(checked_name(name));
  });
  if (options.topics.empty()) section.fail("topics", "is empty: name a topic");
  return options;
}

std::optional<daemon::PublishOptions> read_publish(const Section& section) {
  if (!section.exists()) return std::nullopt;
  daemon::PublishOptions options{.url = read_url(section, {"kafka", "kafkas"}),
                                 .tls = read_tls_files(section)};
  section.require("topic", R"("lockstep.changes")");
  section.with_text("topic", [&](const std::string& name) { options.topic = checked_name(name); });
  return options;
}

}  // namespace lockstep::config
