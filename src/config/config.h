#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/deferred/applier.h"
#include "daemon/deferred/open_queue.h"
#include "daemon/options.h"
#include "daemon/publish/options.h"
#include "monitor/alerts/options.h"
#include "monitor/http/options.h"
#include "redis/options.h"
#include "rules/rule_set.h"
#include "sources/messages/readers/options.h"
#include "sources/mysql/stream/binlog_source.h"
#include "values/options.h"

namespace lockstep::config {

/// The config file, as each folder's options. docs/configuration.md describes it.
struct Config {
  std::string file;
  stream::BinlogSourceOptions
      mysql;  ///< Without hosts if there are `primaries`, or only a `source`.
  redis::Options redis;
  std::shared_ptr<const rules::RuleSet> rules;  ///< Never null, but it may hold no rule.
  values::ValueOptions values;
  daemon::SyncOptions sync;
  daemon::QueueOptions retry;
  daemon::WorkerOptions worker;
  monitor::AlertOptions alert;
  monitor::HttpOptions http;
  std::optional<messages::BrokerSourceOptions> source;
  std::optional<daemon::PublishOptions> publish;
  /// For each [[mysql]], the config as if that were its only primary.
  std::vector<Config> primaries;

  /// Throws Error if there is no rule, for the commands that would then do nothing.
  void require_any_rule() const;
  /// Throws Error if there are several primaries, for the commands that work on one.
  void require_one_primary() const;
  /// Both of these, and a database.
  void require_rules() const;

  /// One of `primaries`. Throws Error if none has that name.
  [[nodiscard]] Config primary(const std::string& name) const;

  [[nodiscard]] values::Setup values_setup() const {
    return {rules, values, mysql.primary, redis, sync};
  }
};

/// The first of $LOCKSTEP_CONFIG, ./lockstep.toml and /etc/lockstep/lockstep.toml.
std::optional<std::string> usual_config();

/// `flag` if given, and otherwise usual_config(). Throws Error if there is none.
std::string find_config(const std::optional<std::string>& flag);

/// Throws Error (invalid), which names the file, the line and the key.
Config load_config(const std::string& file);

/// As load_config(), for a file whose contents are `text`.
Config parse_config(std::string_view text, const std::string& file);

}  // namespace lockstep::config
