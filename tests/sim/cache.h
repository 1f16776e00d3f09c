#pragma once

#include <optional>

#include "lane/key_scan.h"
#include "lane/standby.h"
#include "redis/node_state.h"
#include "sim/keys.h"

namespace lockstep::sim {

/// The number of the commit that a value was read from.
using Version = size_t;

struct Cached {
  enum class Kind : uint8_t { nothing, lease, value };

  Kind kind = Kind::nothing;
  size_t content = 0;  ///< A lease's token, or a Version.
};

/// A model of Redis masters, alone or as a Cluster. A contract test holds it to the real one.
class Cache {
 public:
  /// lockstep's own keys that lie in one range of slots. Empty ones are missing.
  struct OwnKeys {
    std::string checkpoint;
    std::vector<std::string> orders;
    std::string lease;
  };
  struct Data {
    std::vector<Cached> keys = std::vector<Cached>(Keys::get().count());
    std::array<OwnKeys, Keys::range_count> own;
  };
  struct Server {
    Data data;
    Data replica;  ///< What a failover would leave.
    size_t replid = 0;
    size_t address = 0;  ///< A failover may change it.
    size_t links = 0;    ///< A connection lives while this stays the same.
    bool up = true;
    bool refuses_writes = false;
    bool was_promoted = false;
    bool has_evicted = false;
    bool refuses_tracking = false;
    size_t listeners = 0;        ///< As `links`, for the connections that tracking writes to.
    std::vector<KeyId> changed;  ///< What tracking tells, in order.
  };
  enum class Saved { yes, redirected, other_replid };

  /// The first `masters` of `servers` have slots.
  Cache(size_t server_count, size_t masters);

  [[nodiscard]] bool is_cluster() const { return servers.size() > 1; }
  [[nodiscard]] bool has_slots(size_t server) const;
  [[nodiscard]] size_t owner(size_t range) const { return owners_.at(range); }
  [[nodiscard]] bool is_moving(size_t range) const { return targets_.at(range).has_value(); }

  // Commands to one server.

  [[nodiscard]] redis::NodeState locate(size_t server) const;
  /// Where its own keys lie, as the daemon chooses it.
  [[nodiscard]] std::optional<size_t> own_range(size_t server) const;
  /// False if it answers with a redirect.
  bool erase(size_t server, KeyId key);
  /// As ShardLink::find_absent() judges it.
  [[nodiscard]] bool is_absent(size_t server, KeyId key) const;
  /// The order of the keys depends on the replication id, as a real cursor does on the process.
  [[nodiscard]] lane::ScanPage scan(size_t server, const lane::ScanRequest& request) const;
  /// Null if it answers with a redirect.
  OwnKeys* own_keys(size_t server, size_t range);
  Saved save(size_t server, size_t range, size_t replid, const std::string& checkpoint);

  // Commands that follow redirects.

  [[nodiscard]] size_t route(KeyId key) const;
  /// Null if its server is down.
  const Cached* find(KeyId key);
  /// Its server must be up.
  void set(KeyId key, Cached cached) { write(route(key), key, cached); }
  /// Nothing if Redis does not answer.
  std::optional<lane::Standby::Answer> claim(const lane::Standby::Claim& claim);
  void release(std::string_view holder);

  // What happens to it.

  /// The server goes back to its replica's data, under a new replication id.
  void rewind(size_t server);
  void begin_move(size_t range, size_t target) { targets_.at(range) = target; }
  void move_key(KeyId key);
  void finish_move(size_t range);

  std::vector<Server> servers;

 private:
  [[nodiscard]] bool serves(size_t server, KeyId key) const;
  std::string* lease();
  void write(size_t server, KeyId key, Cached cached);

  std::array<size_t, Keys::range_count> owners_{};
  std::array<std::optional<size_t>, Keys::range_count> targets_;
  size_t replids_ = 0;
};

}  // namespace lockstep::sim
