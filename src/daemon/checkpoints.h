#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "daemon/shard_link.h"
#include "lane/checkpoint.h"
#include "redis/topology.h"

// The daemon's state in Redis, as other commands reach it.
namespace lockstep::daemon {

struct LinkedShard {
  redis::Shard shard;
  ShardLink link;

  /// Nothing if no daemon has served this shard. Throws Error.
  std::optional<lane::Checkpoint> checkpoint(std::string_view share = {});
};

/// A new link to each master. Throws Error if one cannot be reached.
std::vector<LinkedShard> link_shards(redis::Topology& topology, const std::string& prefix,
                                     const std::stop_token& stop = {});

}  // namespace lockstep::daemon
