#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "sources/mysql/cascades/logic/walk.h"

namespace lockstep::cascades {

/// What the live stream has shown that a snapshot may lack, and what has come of its causes.
class Journal {
 public:
  static constexpr size_t max_event_bytes = size_t{4} << 20;
  static constexpr size_t max_outcome_bytes = size_t{16} << 20;

  struct Answer {
    std::shared_ptr<const Outcome> outcome;  ///< Null if there is none, or none yet.
    bool is_final = true;  ///< If not, an outcome is still to come, or may yet be taken back.
  };

  /// Starts again with a stream that need not follow on. Only final outcomes stay.
  void restart(TimePoint now);
  void add(std::shared_ptr<const Event> event);
  /// Rows of a table, or of any, have changed in a way that no event here shows.
  void doubt(const std::optional<TableName>& table, const Stamp& stamp);
  /// All events up to `position` have been added.
  void advance(const binlog::FilePosition& position);

  [[nodiscard]] bool has_reached(const binlog::FilePosition& position) const;
  [[nodiscard]] bool has_causes() const { return !causes_.empty(); }
  /// Whether the snapshot and the journal together have every row, for some tables at least.
  [[nodiscard]] bool completes(const Bracket& snapshot) const;
  /// The tables for which they do not.
  [[nodiscard]] std::set<TableName> in_doubt(const Bracket& snapshot) const;

  /// Forgets what `snapshot` holds, and gives up the causes that it is not older than. All later
  /// snapshots are newer. Null stands for one that is yet to be opened.
  void start_from(const Bracket* snapshot);
  /// The causes up to `until`, which the stream has reached. End it before the next.
  Round take_round(const binlog::FilePosition& until);
  /// `read` are the tables that were looked up, all before the log went past `read_until`. The
  /// outcomes are final once the stream is there, and has shown no DDL on those tables.
  void finish(const Round& round, Walked walked, const Bracket& snapshot, std::set<TableName> read,
              const binlog::FilePosition& read_until);
  void give_up(const Round& round, std::string_view why);

  /// `cause` may come from any stream of the same server.
  [[nodiscard]] Answer answer(const Event& cause) const;
  /// Why a cause was last left without an outcome.
  [[nodiscard]] const std::string& why_given_up() const { return why_given_up_; }

 private:
  using Outcomes = std::map<std::string, std::shared_ptr<const Outcome>>;  // By the cause's id.

  struct Unproven {
    Outcomes outcomes;
    Bracket snapshot;
    std::set<TableName> read;
    binlog::FilePosition read_until;
  };

  void give_up(const Event& cause, std::string_view why);
  void prove();
  void remember(const std::string& id, const std::shared_ptr<const Outcome>& outcome);

  std::optional<binlog::FilePosition> reached_;
  std::deque<std::shared_ptr<const Event>> events_;
  size_t event_bytes_ = 0;
  std::vector<Survivor> survivors_;
  TimePoint restarted_at_ = TimePoint::min();
  std::map<std::optional<TableName>, Stamp> doubts_;  // The latest of each.

  // A cause goes through these in turn.
  std::deque<std::shared_ptr<const Event>> causes_;
  std::optional<binlog::FilePosition> first_in_round_;
  std::deque<Unproven> unproven_;
  Outcomes outcomes_;

  std::deque<Outcomes::const_iterator> oldest_outcomes_;
  size_t outcome_bytes_ = 0;
  std::string why_given_up_;
};

}  // namespace lockstep::cascades
