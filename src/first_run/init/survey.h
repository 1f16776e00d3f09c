#pragma once

#include <vector>

#include "config/config.h"
#include "first_run/keyspace/proposal.h"

namespace lockstep::first_run {

/// What `lockstep init` learns from the servers.
struct Survey {
  size_t tables = 0;
  size_t keys_sampled = 0;
  std::vector<Proposal> proposals;        ///< For the keys that the config does not cover.
  std::vector<rules::RuleSpec> examples;  ///< If there is no rule, and none is proposed.
};

/// Only reads. Throws Error.
Survey survey(const config::Config& config, size_t sample_size);

}  // namespace lockstep::first_run
