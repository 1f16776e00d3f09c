#pragma once

#include <exception>
#include <iosfwd>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "rules/rule_spec.h"
#include "sources/mysql/stream/binlog_source.h"
#include "support/servers.h"

namespace lockstep::test {

/// What a source has asked for.
struct Seen {
  std::set<std::string> keys;
  std::set<std::string> sweeps;  ///< A cause and a rule's table: "ddl shop.u".

  bool operator==(const Seen&) const = default;
};

void PrintTo(const Seen& seen, std::ostream* out);

/// Options for root at `address`.
mysql::Options root_at(const Address& address);

/// An opened binlog source whose sink collects. It keeps a position as a checkpoint would.
class SourceFixture {
 public:
  /// Throws what Source::open() throws.
  SourceFixture(stream::BinlogSourceOptions options, std::vector<rules::RuleSpec> rules);
  SourceFixture(const lab::DatabaseServer& server, std::vector<rules::RuleSpec> rules);

  /// Reads from the position to the present on this thread, as after a stop, and returns take().
  Seen replay();

  /// Follows from the position on another thread, and returns once the stream runs.
  void start();
  void stop();
  /// While following: waits for the position to pass all that `server` has, and returns take().
  Seen drain(const lab::DatabaseServer& server);

  /// What came since the last take(). Throws what follow() threw.
  Seen take();
  [[nodiscard]] Seen peek() const;
  /// All batches so far that had keys or sweeps.
  [[nodiscard]] std::vector<change::Batch> batches() const;
  /// How many batches brought a position. One comes about five times a second.
  [[nodiscard]] size_t ticks() const;
  [[nodiscard]] change::Position position() const;
  void rewind(const change::Position& position);
  [[nodiscard]] change::Source& source() const { return *source_; }

 private:
  void collect(const change::Batch& batch);

  std::vector<rules::RuleSpec> rules_;
  std::unique_ptr<change::Source> source_;
  change::Sink sink_ = [this](const change::Batch& batch) { collect(batch); };
  mutable std::mutex mutex_;
  change::Position position_;
  size_t ticks_ = 0;
  Seen seen_;
  std::vector<change::Batch> batches_;
  std::exception_ptr failure_;
  std::jthread follower_;
};

}  // namespace lockstep::test
