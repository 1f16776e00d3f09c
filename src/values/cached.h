#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/steps.h"
#include "values/content.h"
#include "values/context.h"

namespace lockstep::values {

/// What a reader of a key would be served.
struct Cached {
  enum class State {
    missing,  ///< No key, a lease, or an entry whose tags have changed.
    served,
    foreign,  ///< Of another type or level than the rule says.
  };

  State state = State::missing;
  std::optional<Content> content;  ///< Unset for a cached "not found".
  std::vector<std::string> tags;
  bool may_be_refreshing = false;  ///< A reader may hold its token, and fill it later.
};

/// One for each target. Throws Error.
std::vector<Cached> read_cached(const Context& context, const ValueRule& value,
                                std::span<const Target> targets);

/// The client protocol, on a rule's database.
struct Protocol {
  Protocol(const Context& context, const ValueRule& value, cache::Millis lease);

  /// The steps count Redis's failures and go on. This throws if there was any.
  void check(std::span<const cache::Attempt> attempts) const;

  cache::Counters counters;
  cache::Gateway gateway;
  cache::Steps steps;
};

}  // namespace lockstep::values
