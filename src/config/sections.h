#pragma once

#include "config/config.h"
#include "config/section.h"

// A reader for each part of the file. `top` is the file's top level.
namespace lockstep::config {

stream::BinlogSourceOptions read_mysql(const Section& section);
redis::Options read_redis(const Section& section);
/// The URL, password and TLS files of [mysql] or [worker].
mysql::Options read_database_account(const Section& section);
TlsOptions read_tls_files(const Section& section);

rules::RuleSetSpec read_rules(const Section& top, const redis::Options& redis);
values::ValueOptions read_values(const Section& top, const rules::RuleSet& rules);
daemon::SyncOptions read_sync(const Section& top);

std::optional<messages::BrokerSourceOptions> read_source(const Section& section);
messages::Options read_message_options(const Section& top);
std::optional<daemon::PublishOptions> read_publish(const Section& section);
/// Returns `name` if it is safe in Kafka's names and in our own keys. Throws Error.
std::string checked_name(const std::string& name);

daemon::QueueOptions read_retry(const Section& section);
daemon::WorkerOptions read_worker(const Section& top);
monitor::AlertOptions read_alert(const Section& section);
monitor::HttpOptions read_http(const Section& section);

}  // namespace lockstep::config
