#pragma once

#include <stop_token>

#include "audit/comparison_queue.h"
#include "sources/mysql/client/options.h"

namespace lockstep::audit {

/// Tells a sweep that follows a cascade which keys name a row that still exists, and so may stay.
/// That takes a template which spells the primary key and nothing else. It connects only when
/// asked.
class RemovalCheck {
 public:
  RemovalCheck(const rules::RuleSet& rules, mysql::Options primary)
      : rules_(rules), primary_(std::move(primary)) {}

  /// `keys` have a removal. It never waits for a server. Safe from many threads.
  void add(lane::Comparison keys, Answer answer) {
    waiting_.add(std::move(keys), std::move(answer));
  }

  /// Answers until stopped. Failures are logged, and then no key counts as right.
  void run(const std::stop_token& stop);

 private:
  const rules::RuleSet& rules_;
  const mysql::Options primary_;
  ComparisonQueue waiting_;
};

}  // namespace lockstep::audit
