#include "support/redis_topology.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/text.h"

namespace lockstep::lab {
namespace {

constexpr size_t slot_count = 16384;
constexpr const char* master_name = "cache";

void wait_until(std::string_view goal, const std::function<bool()>& reached) {
  const TimePoint deadline = Clock::now() + 60s;
  while (!reached()) {
    if (Clock::now() > deadline) throw unavailable("waited a minute in vain for {}", goal);
    std::this_thread::sleep_for(50ms);
  }
}

// A paused server would hold redis-cli for ever.
bool answers(const Server& server) {
  const std::string stat = read_file(fmt::format("/proc/{}/stat", server.process().pid()));
  return server.process().running() && stat.find(") T ") == std::string::npos;
}

template <typename Node>
void order(const Node& node, const std::vector<std::string>& words) {
  const std::string reply = node.cli(words);
  if (!reply.starts_with("OK") && reply != "NOKEY") {
    throw unavailable("Redis at {} answered {} with: {}", node.address().text(), join(words, " "),
                      reply);
  }
}

// One field of what INFO prints.
std::string field(const std::string& info, const std::string& name) {
  for (const std::string_view line : split(info, '\n')) {
    if (line.starts_with(name + ":")) return std::string(trim(line.substr(name.size() + 1)));
  }
  return "";
}

bool is_master(const RedisServer& server) {
  return answers(server) && server.cli({"ROLE"}).starts_with("master");
}

std::string failure_timeout_ms(const TopologyOptions& options) {
  return std::to_string(options.failure_timeout.value_or(1h) / 1ms);
}

RedisServer& first_other(std::deque<RedisServer>& servers, const RedisServer& master) {
  for (RedisServer& server : servers) {
    if (&server != &master) return server;
  }
  throw invalid("this master has no replica: set TopologyOptions::replicas");
}

void catch_up(const std::deque<RedisServer>& servers, const RedisServer& master) {
  const auto offset = [](const std::string& info) {
    return parse_number<uint64_t>(field(info, "master_repl_offset")).value_or(0);
  };
  const uint64_t goal = offset(master.cli({"INFO", "replication"}));
  for (const RedisServer& server : servers) {
    if (&server == &master || !answers(server)) continue;
    wait_until("a Redis replica to catch up", [&] {
      std::string info;
      try {
        info = server.cli({"INFO", "replication"});
      } catch (const Error&) {
        return false;  // A sentinel hangs up on every client of a server that it reconfigures.
      }
      return field(info, "master_port") == std::to_string(master.port()) &&
             field(info, "master_link_status") == "up" && offset(info) >= goal;
    });
  }
}

std::string master_port(const Sentinel& sentinel) {
  const std::string reply = sentinel.cli({"SENTINEL", "get-master-addr-by-name", master_name});
  return reply.substr(reply.find('\n') + 1);
}

// What all nodes must agree on: each one's id, master, epoch and slots.
std::set<std::string> view_of(const RedisServer& node) {
  const std::string nodes = node.cli({"CLUSTER", "NODES"});
  std::set<std::string> view;
  for (const std::string_view line : split(nodes, '\n')) {
    const auto fields = split(trim(line), ' ');
    if (fields.size() < 8 || fields[2].find("handshake") != std::string_view::npos) continue;
    const bool leads = fields[3] == "-";
    std::string entry = fmt::format("{} {}", fields[0], leads ? fields[6] : fields[3]);
    for (const std::string_view slots : std::span(fields).subspan(8)) {
      if (!slots.starts_with('[')) entry.append(" ").append(slots);
    }
    view.insert(std::move(entry));
  }
  return view;
}

}  // namespace

Sentinel::Sentinel(const Address& master, const TopologyOptions& options)
    : Server(options.product) {
  const std::string config = folder().write(
      "sentinel.conf",
      fmt::format("sentinel monitor {0} {1} {2} {3}\nsentinel down-after-milliseconds {0} {4}\n"
                  "sentinel failover-timeout {0} 3000\n",
                  master_name, master.host, master.port, options.sentinels / 2 + 1,
                  failure_timeout_ms(options)));
  launch({{require_server(options.product), config, "--sentinel", "--bind", "127.0.0.1", "--port",
           std::to_string(port()), "--dir", folder().path()}},
         "+monitor");
  // By default it learns of changes every few seconds, and one stall makes it sit out 30 s.
  wait_until("a sentinel to start", [&] {
    return cli({"SENTINEL", "DEBUG", "info-period", "300", "publish-period", "200", "ask-period",
                "200", "tilt-trigger", "600000"}) == "OK";
  });
}

std::string Sentinel::cli(const std::vector<std::string>& words) const {
  Command command{.words = {"redis-cli", "--raw", "-h", "127.0.0.1", "-p", std::to_string(port())},
                  .environment = {"REDISCLI_AUTH"}};
  command.words.insert(command.words.end(), words.begin(), words.end());
  return std::string(trim(run(command)));
}

SentinelSet::SentinelSet(const TopologyOptions& options) {
  const Address first = servers_.emplace_back(options.arguments, options.product).address();
  for (size_t i = 0; i < options.replicas; ++i) {
    order(servers_.emplace_back(options.arguments, options.product),
          {"REPLICAOF", first.host, std::to_string(first.port)});
  }
  catch_up(servers_, servers_.front());
  for (size_t i = 0; i < options.sentinels; ++i) sentinels_.emplace_back(first, options);
  const std::string census =
      fmt::format("slaves={},sentinels={}", options.replicas, options.sentinels);
  for (const Sentinel& sentinel : sentinels_) {
    wait_until("the sentinels to find each other and the replicas", [&] {
      return field(sentinel.cli({"INFO", "sentinel"}), "master0").ends_with(census);
    });
  }
}

std::string SentinelSet::url() const {
  std::vector<std::string> hosts;
  hosts.reserve(sentinels_.size());
  for (const Sentinel& sentinel : sentinels_) hosts.push_back(sentinel.address().text());
  return fmt::format("redis+sentinel://{}/{}", join(hosts, ","), master_name);
}

Sentinel& SentinelSet::first_sentinel() {
  const auto found = std::ranges::find_if(sentinels_, answers);
  if (found == sentinels_.end()) throw unavailable("no sentinel is running");
  return *found;
}

RedisServer& SentinelSet::master() {
  const std::string port = master_port(first_sentinel());
  for (RedisServer& server : servers_) {
    if (std::to_string(server.port()) == port) return server;
  }
  throw unavailable("the sentinel names no server of ours: {}", port);
}

RedisServer& SentinelSet::replica() { return first_other(servers_, master()); }

void SentinelSet::wait_for_replicas() { catch_up(servers_, master()); }

void SentinelSet::fail_over() {
  const Sentinel& leader = first_sentinel();
  const std::string old_port = master_port(leader);
  // It refuses while its news of the replicas is old, or while an earlier failover is finishing.
  wait_until("a sentinel to promote a replica", [&] {
    if (master_port(leader) != old_port) return true;
    leader.cli({"SENTINEL", "FAILOVER", master_name});
    return false;
  });
  const std::string address = "address=" + master().address().text() + ",";
  for (const Sentinel& sentinel : sentinels_) {
    wait_until("the sentinels to finish a failover", [&] {
      return !answers(sentinel) ||
             sentinel.cli({"INFO", "sentinel"}).find(address) != std::string::npos;
    });
  }
}

RedisCluster::RedisCluster(const TopologyOptions& options)
    : shards_(options.masters), owners_(slot_count) {
  std::vector<std::string> arguments{"--cluster-enabled",
                                     "yes",  //
                                     "--cluster-node-timeout",
                                     failure_timeout_ms(options),
                                     "--cluster-require-full-coverage",
                                     "no",
                                     "--cluster-allow-replica-migration",
                                     "no",
                                     "--cluster-replica-validity-factor",
                                     "0",
                                     "--repl-ping-replica-period",
                                     "1"};
  arguments.insert(arguments.end(), options.arguments.begin(), options.arguments.end());
  size_t epoch = 0;
  for (size_t shard = 0; shard < shards_.size(); ++shard) {
    Group& group = shards_[shard];
    for (size_t i = 0; i <= options.replicas; ++i) {
      order(group.nodes.emplace_back(arguments, options.product),
            {"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(++epoch)});
    }
    group.master = &group.nodes.front();
    const size_t first = slot_count * shard / shards_.size();
    const size_t end = slot_count * (shard + 1) / shards_.size();
    std::ranges::fill(std::span(owners_).subspan(first, end - first), shard);
    order(*group.master,
          {"CLUSTER", "ADDSLOTSRANGE", std::to_string(first), std::to_string(end - 1)});
  }
  wait_for_agreement();
  for (const Group& group : shards_) {
    const std::string id = group.master->cli({"CLUSTER", "MYID"});
    for (const RedisServer& node : group.nodes) {
      if (&node != group.master) order(node, {"CLUSTER", "REPLICATE", id});
    }
  }
  for (const Group& group : shards_) catch_up(group.nodes, *group.master);
  wait_for_agreement();
}

std::vector<const RedisServer*> RedisCluster::running_nodes() const {
  std::vector<const RedisServer*> nodes;
  for (const Group& group : shards_) {
    for (const RedisServer& node : group.nodes) {
      if (answers(node)) nodes.push_back(&node);
    }
  }
  if (nodes.empty()) throw unavailable("no node of the cluster is running");
  return nodes;
}

// Gossip alone takes many seconds. A MEET, even of a known node, makes two exchange their news now.
void RedisCluster::wait_for_agreement() const {
  const auto nodes = running_nodes();
  const auto introduce_all = [&] {
    std::string meetings;
    for (const RedisServer* node : nodes) {
      if (!meetings.empty()) {
        run({.words = {"redis-cli", "-s", node->socket()},
             .environment = {"REDISCLI_AUTH"},
             .input = meetings});
      }
      meetings += fmt::format("CLUSTER MEET 127.0.0.1 {}\n", node->port());
    }
  };
  wait_until("the cluster's nodes to agree", [&] {
    const auto view = view_of(*nodes.front());
    const auto agrees = [&](const RedisServer* node) { return view_of(*node) == view; };
    if (std::ranges::all_of(nodes, agrees)) return true;
    introduce_all();
    return false;
  });
  for (const RedisServer* node : nodes) {
    wait_until("the cluster to serve",
               [&] { return field(node->cli({"CLUSTER", "INFO"}), "cluster_state") == "ok"; });
  }
}

std::string RedisCluster::url() const {
  std::vector<std::string> hosts;
  for (const Group& group : shards_) {
    for (const RedisServer& node : group.nodes) hosts.push_back(node.address().text());
  }
  return "redis://" + join(hosts, ",");
}

RedisServer& RedisCluster::master(size_t shard) {
  Group& group = shards_.at(shard);
  if (group.nodes.size() > 1 && !is_master(*group.master)) {
    const auto successor = std::ranges::find_if(group.nodes, is_master);
    if (successor != group.nodes.end()) group.master = &*successor;
  }
  return *group.master;
}

RedisServer& RedisCluster::replica(size_t shard) {
  return first_other(shards_.at(shard).nodes, master(shard));
}

uint16_t RedisCluster::slot_of(const std::string& key) const {
  return parse_number<uint16_t>(running_nodes().front()->cli({"CLUSTER", "KEYSLOT", key})).value();
}

std::string RedisCluster::key_in(size_t shard, const std::string& prefix) const {
  for (int number = 0; number < 1000; ++number) {
    std::string key = prefix + std::to_string(number);
    if (shard_of(key) == shard) return key;
  }
  throw invalid("found no key that starts with {} in shard {}", prefix, shard);
}

std::string RedisCluster::cli(const std::vector<std::string>& words) {
  const Address owner = master(shard_of(words.at(1))).address();
  Command command{
      .words = {"redis-cli", "--raw", "-c", "-h", owner.host, "-p", std::to_string(owner.port)},
      .environment = {"REDISCLI_AUTH"}};
  command.words.insert(command.words.end(), words.begin(), words.end());
  std::string reply = run(command);
  while (reply.starts_with("-> Redirected")) reply.erase(0, reply.find('\n') + 1);
  while (reply.ends_with('\n')) reply.pop_back();
  return reply;
}

void RedisCluster::wait_for_replicas(size_t shard) {
  catch_up(shards_.at(shard).nodes, master(shard));
}

void RedisCluster::fail_over(size_t shard) {
  RedisServer& successor = replica(shard);
  order(successor, {"CLUSTER", "FAILOVER", "TAKEOVER"});
  shards_[shard].master = &successor;
  wait_for_agreement();
}

void RedisCluster::begin_move(uint16_t slot, size_t to_shard) {
  const RedisServer& source = master(owners_.at(slot));
  const RedisServer& target = master(to_shard);
  const std::string number = std::to_string(slot);
  order(target, {"CLUSTER", "SETSLOT", number, "IMPORTING", source.cli({"CLUSTER", "MYID"})});
  order(source, {"CLUSTER", "SETSLOT", number, "MIGRATING", target.cli({"CLUSTER", "MYID"})});
  moving_[slot] = to_shard;
}

void RedisCluster::migrate(uint16_t slot, const std::vector<std::string>& keys) {
  const Address target = master(moving_.at(slot)).address();
  std::vector<std::string> words{
      "MIGRATE", target.host, std::to_string(target.port), "", "0", "30000", "REPLACE", "KEYS"};
  words.insert(words.end(), keys.begin(), keys.end());
  order(master(owners_[slot]), words);
}

void RedisCluster::move_key(const std::string& key) { migrate(slot_of(key), {key}); }

void RedisCluster::finish_move(uint16_t slot) {
  const std::string number = std::to_string(slot);
  const RedisServer& source = master(owners_.at(slot));
  const RedisServer& target = master(moving_.at(slot));
  while (true) {
    const std::string lines = source.cli({"CLUSTER", "GETKEYSINSLOT", number, "500"});
    if (lines.empty()) break;
    const auto keys = split(lines, '\n');
    migrate(slot, {keys.begin(), keys.end()});
  }
  const std::string id = target.cli({"CLUSTER", "MYID"});
  order(target, {"CLUSTER", "SETSLOT", number, "NODE", id});
  order(source, {"CLUSTER", "SETSLOT", number, "NODE", id});
  owners_[slot] = moving_.extract(slot).mapped();
  wait_for_agreement();
}

void RedisCluster::move_slot(uint16_t slot, size_t to_shard) {
  begin_move(slot, to_shard);
  finish_move(slot);
}

}  // namespace lockstep::lab
