#pragma once

#include <optional>
#include <string>
#include <vector>

#include "audit/judge.h"

namespace lockstep::audit {

/// What one rule says of a key.
struct Explanation {
  const rules::Pattern* pattern;
  rules::NamedValues row;  ///< The columns that the key gives away.
  bool exists = false;
  std::optional<Duration> ttl;
  bool has_select = false;
  std::optional<Verdict> verdict;  ///< Unset if there is no select or no key.
  std::string detail;
};

/// One for each template that matches the key, whatever its database. Throws Error.
std::vector<Explanation> explain(const values::Context& context, change::Source& source,
                                 const std::string& key);

}  // namespace lockstep::audit
