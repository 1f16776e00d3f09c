#include "daemon/rights.h"

#include "base/errors.h"

namespace lockstep::daemon {
namespace {

std::string example_of(std::string_view glob) {
  std::string key;
  for (size_t i = 0; i < glob.size(); ++i) {
    if (glob[i] == '\\' && i + 1 < glob.size()) {
      key += glob[++i];
    } else {
      key += glob[i] == '*' || glob[i] == '?' ? '1' : glob[i];
    }
  }
  return key;
}

}  // namespace

void check_rights(ShardLink& link, const rules::RuleSet& rules) {
  for (const rules::Pattern& pattern : rules.patterns()) {
    if (link.is_cluster() && pattern.database != 0) {
      throw invalid("{} names database {}, but a Redis Cluster has only 0: remove `database`",
                    rules.describe(pattern.rule), pattern.database);
    }
    const std::string name = example_of(pattern.glob);
    rules::Key key{.name = name, .database = pattern.database};
    if (pattern.field_glob) key.field = "1";
    if (const auto refusal = link.refusal_to_erase(key)) {
      throw invalid(
          "Redis would refuse to delete the keys \"{}\" ({}): grant it with "
          "ACL SETUSER <user> ~{} +unlink +hdel",
          pattern.text, *refusal, pattern.glob);
    }
  }
  const uint16_t database = rules.patterns().empty() ? 0 : rules.patterns().front().database;
  link.scan({.database = database, .cursor = "0", .glob = "*", .count = 1});
}

}  // namespace lockstep::daemon
