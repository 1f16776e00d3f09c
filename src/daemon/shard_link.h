#pragma once

#include <optional>
#include <span>

#include "lane/key_scan.h"
#include "redis/connection.h"
#include "redis/node_state.h"
#include "rules/key_batch.h"

namespace lockstep::daemon {

/// The commands that lockstep sends to one shard's master, over one pinned connection. Any call
/// throws Error when the shard cannot serve; then the link is of no more use.
class ShardLink {
 public:
  struct Erased {
    size_t removed = 0;
    /// Keys that this shard did not delete though it works: they have moved, or are denied.
    std::vector<rules::Key> refused;
  };
  enum class Saved { yes, in_full_memory, no };
  /// Each share of a source has its own checkpoint and orders.
  using Shares = std::span<const std::string>;

  /// lockstep's own keys start with `prefix`, and lie in the connection's `database`.
  ShardLink(redis::Connection connection, std::string prefix, unsigned database);

  [[nodiscard]] bool is_cluster() const { return connection_.mode() == redis::Mode::cluster; }
  /// The replication id that the server had when the link was made.
  [[nodiscard]] const std::string& replid() const { return replid_; }
  [[nodiscard]] bool was_promoted() const { return was_promoted_; }
  std::string read_replid();
  /// See lane::event::Connected::run.
  std::string read_run();
  bool has_evicted();

  /// Asks which slots it has; outside a cluster, all. Call it before any use of our own keys, since
  /// they must lie in one of those slots.
  redis::NodeState locate();

  Erased erase(std::span<const rules::Key> keys);
  /// Why the account's ACL would not let it delete such a key, if so. Deletes nothing.
  std::optional<std::string> refusal_to_erase(const rules::Key& key);
  /// A key that is no hash has no fields.
  lane::ScanPage scan(const lane::ScanRequest& request);

  /// The places of those keys that the shard does not have.
  std::vector<size_t> find_absent(const rules::KeyBatch& keys);
  /// Has Redis tell the client `listener` of keys with these prefixes. Returns why not, if so.
  std::optional<std::string> track(int64_t listener, std::span<const std::string> prefixes);
  void untrack();

  std::vector<std::optional<std::string>> read_checkpoints(Shares shares);
  /// Throws if the replication id has changed, for then the data may have been rewound. Nothing is
  /// saved in a slot that is moving.
  Saved write_checkpoints(Shares shares, std::span<const std::string> texts);

  /// The list through which `lockstep sweep` reaches the lanes. It keeps the last 64 orders.
  void push_order(std::string_view text, std::string_view share);
  std::vector<std::vector<std::string>> read_orders(Shares shares);
  /// Moves the orders that version 0.1.0 has given to that list.
  void adopt_unnumbered_orders(Shares shares);

 private:
  [[nodiscard]] std::string own_key(std::string_view name, std::string_view share) const;
  redis::Reply run(unsigned database, redis::Arguments command);
  template <typename Append>
  std::vector<redis::Reply> for_each(Shares shares, const Append& append);
  std::vector<std::vector<std::string>> read_lists(std::string_view name, Shares shares);
  void select(unsigned database);
  size_t append_erase(std::span<const rules::Key> keys);

  redis::Connection connection_;
  std::string prefix_;
  unsigned own_database_;
  unsigned database_;
  std::string replid_;
  bool was_promoted_ = false;
  std::string tag_;  // Ends our own keys in a cluster.
  std::vector<std::span<const rules::Key>> commands_;
};

/// Orders are numbered by the time, so that numbers ascend even when their list is lost.
int64_t order_number_now();

}  // namespace lockstep::daemon
