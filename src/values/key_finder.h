#pragma once

#include <functional>
#include <vector>

#include "redis/connection.h"
#include "values/context.h"
#include "values/pace.h"

// Finds rules' keys on the masters. None that is off limits is ever yielded.
namespace lockstep::values {

using OnKeys = std::function<void(const rules::KeyBatch&)>;

/// Hands over every key and field of the `chosen` rules, at most a batch at a time, at the pace.
/// Returns false if stopped. Throws Error.
bool scan_keys(const Context& context, const std::vector<rules::RuleIndex>& chosen,
               const Pace& pace, const OnKeys& on_keys);

/// Draws keys at random. For one thread.
class KeySampler {
 public:
  KeySampler(const Context& context, const std::vector<rules::RuleIndex>& chosen,
             const std::stop_token& stop);

  /// Looks at `count` keys in each database, spread over the shards, and adds those of the chosen
  /// rules. A key may come up again. Throws Error, and is then of no more use.
  void draw(size_t count, rules::KeyBatch& found);

 private:
  struct Source {
    redis::Connection connection;
    uint16_t database;
  };

  const Context& context_;
  std::vector<const rules::Pattern*> patterns_;
  std::vector<Source> sources_;
  size_t shards_ = 1;
};

}  // namespace lockstep::values
