#pragma once

#include <span>

#include "config/config.h"
#include "first_run/keyspace/proposal.h"

// What `init` adds to proposals that went by the keys' names alone. Only reads. Throws Error.
namespace lockstep::first_run {

/// Reads a few values of each proposal. Finds the table of searches, and a rule's `depends_on`.
void learn_from_values(std::span<Proposal> proposals, const config::Config& config,
                       mysql::Connection& connection, Schema& schema);

/// Notes which of the sampled keys each rule with `${*}` would take.
void note_what_families_take(std::span<Proposal> proposals, const config::Config& config,
                             mysql::Connection& connection, const KeySample& sample,
                             const Stems& tables);

}  // namespace lockstep::first_run
