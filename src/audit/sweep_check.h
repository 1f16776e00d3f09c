#pragma once

#include <stop_token>

#include "audit/comparison_queue.h"
#include "base/pacer.h"
#include "values/context.h"
#include "values/loader.h"

namespace lockstep::audit {

/// Tells a sweep which keys hold what their select gives now, and so may stay. Any later change
/// brings its own delete. It asks the database only where one query serves many keys, since
/// otherwise the misses cost no more.
class SweepCheck {
 public:
  SweepCheck(const values::Context& context, Pacer& loads) : context_(context), loads_(loads) {}

  /// Takes at most a batch of one rule's keys, and never waits for a server. Safe from many
  /// threads.
  void add(lane::Comparison keys, Answer answer) {
    waiting_.add(std::move(keys), std::move(answer));
  }

  /// Answers until stopped. Failures are logged, and then no key counts as right.
  void run(const std::stop_token& stop);

 private:
  std::vector<bool> check(values::Loader& loader, const lane::Comparison& keys,
                          const std::stop_token& stop);

  const values::Context& context_;
  Pacer& loads_;
  ComparisonQueue waiting_;
};

}  // namespace lockstep::audit
