#pragma once

#include <optional>
#include <span>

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
  struct Page {
    std::string cursor;  ///< "0" after the last page.
    std::vector<std::string> names;
  };

  /// lockstep's own keys start with `prefix`, and lie in the connection's `database`.
  ShardLink(redis::Connection connection, std::string prefix, unsigned database);

  [[nodiscard]] bool is_cluster() const { return connection_.mode() == redis::Mode::cluster; }
  /// The replication id that the server had when the link was made.
  [[nodiscard]] const std::string& replid() const { return replid_; }

  /// Asks which slots it has; outside a cluster, all. Call it before any use of our own keys, since
  /// they must lie in one of those slots.
  redis::NodeState locate();

  Erased erase(std::span<const rules::Key> keys);
  /// Why the account's ACL would not let it delete such a key, if so. Deletes nothing.
  std::optional<std::string> refusal_to_erase(const rules::Key& key);
  Page scan(uint16_t database, std::string_view cursor, std::string_view glob, size_t count);
  /// A key that is no hash has no fields.
  Page scan_fields(const rules::Key& hash, std::string_view cursor, std::string_view glob,
                   size_t count);

  // Each share of a source has its own checkpoint and orders.
  [[nodiscard]] std::string checkpoint_key(std::string_view share = {}) const {
    return own_key("checkpoint", share);
  }
  std::optional<std::string> read_checkpoint(std::string_view share = {});
  /// Throws if the replication id has changed, for then the data may have been rewound. Returns
  /// false if the shard has no memory for it, or its slot is moving.
  bool write_checkpoint(std::string_view text, std::string_view share = {});

  /// The list through which `lockstep sweep` reaches the lane.
  void push_order(std::string_view text, std::string_view share);
  std::vector<std::string> peek_orders(std::string_view share);
  void pop_orders(size_t count, std::string_view share);

 private:
  [[nodiscard]] std::string own_key(std::string_view name, std::string_view share) const;
  redis::Reply run(unsigned database, redis::Arguments command);
  void select(unsigned database);
  size_t append_erase(std::span<const rules::Key> keys);

  redis::Connection connection_;
  std::string prefix_;
  unsigned own_database_;
  unsigned database_;
  std::string replid_;
  std::string tag_;  // Ends our own keys in a cluster.
  std::vector<std::span<const rules::Key>> commands_;
};

}  // namespace lockstep::daemon
