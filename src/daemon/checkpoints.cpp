#include "daemon/checkpoints.h"

namespace lockstep::daemon {

std::optional<lane::Checkpoint> LinkedShard::checkpoint(std::string_view share) {
  const std::optional<std::string> text = link.read_checkpoint(share);
  return text ? std::optional(lane::decode_checkpoint(*text)) : std::nullopt;
}

std::vector<LinkedShard> link_shards(redis::Topology& topology, const std::string& prefix,
                                     const std::stop_token& stop) {
  std::vector<LinkedShard> shards;
  const auto layout = topology.refresh(stop);
  for (const redis::Shard& shard : layout->shards) {
    shards.push_back(
        {shard, {topology.connect(shard.master, stop), prefix, topology.options().database}});
    shards.back().link.locate();
  }
  return shards;
}

}  // namespace lockstep::daemon
