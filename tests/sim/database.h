#pragma once

#include <deque>
#include <optional>

#include "change/source.h"
#include "sim/cache.h"
#include "sim/world.h"
#include "sources/mysql/position/failover.h"

namespace lockstep::sim {

/// A model of a MariaDB primary, its binlog and its successors. A commit is in the log before it is
/// visible, and a crash or a promotion can lose the last ones.
class Database {
 public:
  struct Commit {
    std::vector<KeyId> rows;
    std::optional<rules::RuleIndex> truncates;
    bool is_logged = true;
    size_t index = 0;  ///< In the log.
    size_t era = 0;    ///< Each crash and promotion begins a new one.
    uint32_t server = 0;
    std::optional<size_t> lost_in;  ///< The era that began without it.
  };
  struct File {
    std::string name;
    uint32_t server = 0;
    size_t era = 0;
    size_t first = 0;  ///< The log's index of its first commit.
    bool after_crash = false;
    bool purged = false;
  };
  /// A position, in the model's terms.
  struct Place {
    size_t era = 0;
    size_t index = 0;
  };

  explicit Database(World& world);

  /// It becomes visible after `delay`, and after all before it.
  void commit(Commit commit, Duration delay);
  void crash(size_t lost);
  /// With `demoted`, the old primary was made read-only first.
  void promote(size_t lost, bool demoted);
  /// Begins a file, and purges all before it.
  void purge();

  /// What a reader gets.
  [[nodiscard]] Version read(KeyId row) const;
  /// Whether a checkpoint at `place` promises that this value of the row is gone.
  [[nodiscard]] bool is_outdated(KeyId row, Version version, Place place) const;
  [[nodiscard]] Place place_of(const change::Position& position) const;
  [[nodiscard]] Place end() const { return {era_, log_.size()}; }

  [[nodiscard]] size_t visible() const { return visible_; }
  [[nodiscard]] const Commit& logged(size_t index) const { return commits_[log_[index]]; }
  [[nodiscard]] uint32_t server() const { return server_; }
  [[nodiscard]] const std::vector<File>& files() const { return files_; }
  [[nodiscard]] size_t end_of(size_t file) const;
  [[nodiscard]] binlog::FilePosition at(size_t file, size_t index) const;
  [[nodiscard]] binlog::Gtid gtid_of(size_t index) const;
  [[nodiscard]] position::Bookmark present() const;
  [[nodiscard]] position::Failover::Inspected inspect(const std::string& former) const;

  /// Called whenever more of the log is visible, or in it.
  std::function<void()> on_news;
  bool up = true;

 private:
  void reveal(size_t count);
  void begin_era(size_t lost);
  void begin_file(bool after_crash);
  [[nodiscard]] binlog::GtidSet gtids_before(size_t index) const;

  World& world_;
  std::vector<Commit> commits_;  // By Version.
  std::vector<Version> log_;
  std::vector<std::vector<Version>> versions_;  // Of each row, as they became visible.
  std::vector<File> files_;                     // Of all servers.
  size_t visible_ = 0;
  TimePoint last_visible_at_;
  size_t era_ = 0;
  uint32_t server_ = 1;
  position::Demotions demotions_;
};

/// One call of Source::follow(), replay() or reread(), around the real position::Failover.
class Stream {
 public:
  enum class Kind { live, replay };

  Stream(World& world, Database& database, const change::Position& from, Kind kind,
         std::optional<change::Position> until);

  /// The next batch, if the database has one. Only an idle live stream gives empty ones.
  std::optional<change::Batch> read(bool wants_position);
  void disconnect() { connected_era_.reset(); }
  [[nodiscard]] bool has_ended() const { return ended_; }

 private:
  void connect(change::Batch& batch);
  bool start(bool by_gtid, change::Batch& batch);
  bool enter_file(bool is_first, change::Batch& batch);
  bool carry_out(const position::Failover::Actions& actions, change::Batch& batch);
  void read_commit(change::Batch& batch);
  void finish_lookups(change::Batch& batch);

  struct Lookup {
    KeyId row = 0;
    TimePoint ends_at;
    change::Position behind;  // The last position given before it began.
  };

  World& world_;
  Database& database_;
  Kind kind_;
  std::optional<change::Position> until_;
  position::Failover failover_;
  change::Position given_;
  std::deque<Lookup> lookups_;
  std::optional<size_t> connected_era_;
  size_t file_ = 0;
  size_t index_ = 0;
  size_t rows_read_ = 0;  // Of the commit at `index_`.
  size_t end_ = SIZE_MAX;
  bool ended_ = false;
};

}  // namespace lockstep::sim
