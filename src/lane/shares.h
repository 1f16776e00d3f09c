#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lane/checkpoint.h"

// A source may consist of shares that pass from one daemon to another, as a topic's partitions do
// among workers. Its position is then one word for each share, and a shard stores one checkpoint
// for each, so that whoever gets a share finds its own.
namespace lockstep::lane {

/// One for each of `count` shares. Each owes all the sweeps, since any of them may be the cause.
std::vector<Checkpoint> split_checkpoint(const Checkpoint& whole, size_t count);

/// What the shares' checkpoints claim together, or nothing if none has one. A share that has none
/// takes its word from `otherwise`, and no claim is made for what came before that.
std::optional<Checkpoint> join_checkpoints(std::span<const std::optional<Checkpoint>> shares,
                                           const change::Position& otherwise);

}  // namespace lockstep::lane
