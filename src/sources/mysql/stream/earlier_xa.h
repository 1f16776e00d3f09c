#pragma once

#include <atomic>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "sources/mysql/stream/definitions.h"
#include "sources/mysql/stream/primary.h"

namespace lockstep::stream {

/// XA transactions whose COMMIT a stream has read, but not their rows: those were logged at a
/// PREPARE before it began. A thread looks back in the binlog for them, while the stream goes on.
class EarlierXa {
 public:
  /// The most binlog that one search reads.
  static constexpr uint64_t max_searched_bytes = uint64_t{2} << 30;
  static constexpr size_t max_waiting = 10'000;

  EarlierXa(const rules::RuleSet& rules, Primary& primary, Definitions& definitions, Outbox& outbox)
      : rules_(rules), primary_(primary), definitions_(definitions), outbox_(outbox) {}

  /// The server that the stream reads from now on.
  void begin(const Address& address, const mysql::Identity& identity);
  /// Its commit ends at `at`, and is visible.
  void ask(const binlog::Xid& xid, const binlog::FilePosition& at);
  /// Adds the work of those that have been found, and sweeps for those that cannot be.
  void settle();
  [[nodiscard]] bool owes_work() const { return !waiting_.empty() || !sought_.empty(); }

  /// What one of them has changed.
  struct Work {
    std::vector<Definitions::KeptRows> events;
    size_t bytes = 0;
    bool is_whole = true;  ///< Or else the events are too many, and only `tables` count.
    std::set<mysql::TableName> tables;
    bool has_statement = false;
  };
  struct Commit {
    binlog::Xid xid;
    binlog::FilePosition at;
    uint64_t ddl_count = 0;
    std::optional<Work> work;
  };

 private:
  void deliver(const Commit& commit);
  void give_up(std::string_view why);

  const rules::RuleSet& rules_;
  Primary& primary_;
  Definitions& definitions_;
  Outbox& outbox_;
  Address address_;
  mysql::Identity identity_;
  std::vector<Commit> waiting_;
  std::vector<Commit> sought_;  // The thread's, until it is done.
  std::atomic<bool> done_ = false;
  std::jthread thread_;
};

}  // namespace lockstep::stream
