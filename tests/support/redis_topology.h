#pragma once

#include <deque>
#include <map>
#include <optional>

#include "lab/servers/redis_server.h"

// Throwaway Redis deployments of several processes. Their servers can be paused, killed and started
// again like any other. Each step returns once every server that runs knows of it, and throws if
// that takes a minute. They are driven by redis-cli, so they owe nothing to the client under test.
namespace lockstep::lab {

struct TopologyOptions {
  Product product = Product::redis;
  size_t masters = 3;    ///< Of a cluster.
  size_t sentinels = 1;  ///< Of a Sentinel set.
  size_t replicas = 1;   ///< For each master.
  /// After this much silence a master is replaced. Unset, only fail_over() does that, so a loaded
  /// machine causes no surprise.
  std::optional<Duration> failure_timeout;
  std::vector<std::string> arguments;  ///< For every master and replica.
};

class Sentinel : public Server {
 public:
  Sentinel(const Address& master, const TopologyOptions& options);

  /// As RedisServer::cli().
  std::string cli(const std::vector<std::string>& words) const;
};

/// A master named "cache", its replicas and their sentinels.
class SentinelSet {
 public:
  explicit SentinelSet(const TopologyOptions& options = {});

  /// redis+sentinel://127.0.0.1:<port>,.../cache
  [[nodiscard]] std::string url() const;

  /// By the word of the first sentinel that runs.
  RedisServer& master();
  /// The first server that is not the master.
  RedisServer& replica();
  std::deque<RedisServer>& servers() { return servers_; }
  std::deque<Sentinel>& sentinels() { return sentinels_; }

  /// Returns once every replica that runs has all that the master has now.
  void wait_for_replicas();
  /// Promotes a replica, however far behind it is, whether the master lives or not. A master that
  /// lives, or comes back, is made a replica soon after.
  void fail_over();

 private:
  Sentinel& first_sentinel();

  std::deque<RedisServer> servers_;
  std::deque<Sentinel> sentinels_;
};

/// A cluster whose shards start with equal ranges of slots, in order. It serves the other shards
/// while one is down. Redis makes every start last at least 2 s.
class RedisCluster {
 public:
  explicit RedisCluster(const TopologyOptions& options = {});

  /// redis://127.0.0.1:<port>,... with every node as a seed.
  [[nodiscard]] std::string url() const;

  [[nodiscard]] size_t shard_count() const { return shards_.size(); }
  RedisServer& master(size_t shard);
  /// The shard's first node that is not its master.
  RedisServer& replica(size_t shard);

  [[nodiscard]] uint16_t slot_of(const std::string& key) const;
  /// A slot that is moving still counts as its source's.
  [[nodiscard]] size_t shard_of(const std::string& key) const { return owners_[slot_of(key)]; }
  /// The first of <prefix>0, <prefix>1... that lies in `shard`.
  [[nodiscard]] std::string key_in(size_t shard, const std::string& prefix) const;

  /// As RedisServer::cli(), for a command on the key `words[1]`, wherever that is.
  std::string cli(const std::vector<std::string>& words);

  /// Returns once the shard's replicas that run have all that its master has now.
  void wait_for_replicas(size_t shard);
  /// Promotes replica(shard), however far behind it is, whether the master lives or not.
  void fail_over(size_t shard);

  /// From now on the slot's owner answers ASK for the keys that it lacks.
  void begin_move(uint16_t slot, size_t to_shard);
  /// Migrates one key of a slot that is moving.
  void move_key(const std::string& key);
  /// Migrates the remaining keys, which must be text without line breaks, and hands the slot over.
  void finish_move(uint16_t slot);
  void move_slot(uint16_t slot, size_t to_shard);

 private:
  struct Group {
    std::deque<RedisServer> nodes;
    RedisServer* master = nullptr;  // The last one seen.
  };

  [[nodiscard]] std::vector<const RedisServer*> running_nodes() const;
  void migrate(uint16_t slot, const std::vector<std::string>& keys);
  void wait_for_agreement() const;

  std::deque<Group> shards_;
  std::vector<size_t> owners_;         // By slot.
  std::map<uint16_t, size_t> moving_;  // The slots' targets.
};

}  // namespace lockstep::lab
