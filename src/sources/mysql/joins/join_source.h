#pragma once

#include <functional>
#include <memory>

#include "change/source.h"
#include "rules/rule_set.h"
#include "sources/mysql/joins/lookups.h"

namespace lockstep::joins {

struct Options {
  mysql::Options primary;
  size_t max_fan_out = 0;
  /// Makes the source that gives the keys of rules by their own tables' rows.
  std::function<std::unique_ptr<change::Source>(std::shared_ptr<const rules::RuleSet>)> make_stream;
  /// The server that one of its positions lies on, as in mysql::Identity.
  std::function<std::string(const change::Position&)> server_of;
};

/// A source that also follows the tables of the rules' queries. If no rule has one, it is the
/// stream itself.
std::unique_ptr<change::Source> make_join_source(Options options,
                                                 std::shared_ptr<const rules::RuleSet> rules);

}  // namespace lockstep::joins
