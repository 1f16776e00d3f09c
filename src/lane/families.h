#pragma once

#include <deque>
#include <map>
#include <set>

#include "lane/key_index.h"
#include "lane/messages.h"
#include "lane/status.h"

namespace lockstep::lane {

/// Finds the keys of families, which are what a template with `${*}` gives for a change.
///
/// One scan seeds an index of the keys that such templates match, and Redis's tracking keeps it
/// complete. A family is read from it once Redis has told of every write before that family came.
/// Families with one prefix share a walk through its names. With no index, all families that wait
/// share the next scan.
class Families {
 public:
  struct Limits {
    size_t indexed_keys = SIZE_MAX;
    size_t waiting_bytes = size_t{8} << 20;
  };

  /// The prefix and the rules must outlive it.
  Families(const rules::RuleSet& rules, std::string_view own_prefix, double scans_per_second,
           Limits limits);

  /// Whether a template of the rules has all the family's keys. A publisher's may not.
  [[nodiscard]] bool covers(const rules::Key& family) const;
  /// Those with `${*}` that may have given a family or a key. Its `rule` cannot say: a worker is
  /// told only the table.
  [[nodiscard]] Templates templates_with(const rules::Key& key) const;
  /// Owes the family's keys, and holds the checkpoint before `slice` until they are deleted.
  void add(const rules::Key& family, const Schedule::Slice& slice, bool is_fresh);

  /// When next() has something. Keys are not given before `may_delete_at`.
  [[nodiscard]] TimePoint due(TimePoint may_delete_at, TimePoint now) const;
  /// A request, or nothing if it has added at most `most` keys to delete instead.
  std::optional<Action> next(TimePoint may_delete_at, size_t most, rules::KeyBatch& keys,
                             TimePoint now);
  /// Of the keys that next() gave: when a new change among them was visible.
  [[nodiscard]] std::optional<TimePoint> fresh_since() const;
  /// They are deleted, or in other hands.
  void settle();
  /// It was not deleted, so a later change must find it again.
  void keep(const rules::Key& key);

  /// These return why the index has just been given up, if so.
  std::optional<std::string> on(const event::Heard& heard, TimePoint now);
  std::optional<std::string> on(const ScanPage& page, TimePoint now);
  void on(const event::Probed& probed);

  [[nodiscard]] bool has_work() const { return bytes_ > 0; }
  /// Whether keys are found as fast as they can be deleted.
  [[nodiscard]] bool drains() const { return state_ == State::complete && !is_searching_; }
  /// How much of the memory for families that wait is taken, from 0 to 1.
  [[nodiscard]] double fullness() const;
  /// When the oldest change was seen whose family has yet to be deleted once.
  [[nodiscard]] std::optional<TimePoint> behind_since() const;
  [[nodiscard]] IndexStatus status() const { return {state_, index_.size(), index_.bytes()}; }

 private:
  using State = IndexStatus::State;
  enum Step : uint8_t { hear, erase, scan, probe, step_count };

  /// What some families hold back until the last of them is deleted.
  struct Hold {
    std::set<decltype(Schedule::Slice::span)> spans;
    TimePoint first_seen = TimePoint::max();
    TimePoint fresh_since = TimePoint::max();

    void extend(const Hold& other);
  };
  using Holds = std::set<std::shared_ptr<Hold>>;

  using Place = std::pair<uint16_t, std::string>;  // A database and a prefix.

  struct Known {
    rules::Family family;
    const rules::Pattern* pattern = nullptr;
  };
  struct Owed {
    std::map<std::string, rules::RuleIndex> globs;
    std::shared_ptr<Hold> hold;
  };
  struct Walk {
    KeyIndex::Cursor cursor;
    size_t bytes = 0;
    std::shared_ptr<Hold> hold;
  };
  struct Found {
    std::string name;
    uint16_t database = 0;
    rules::RuleIndex rule = 0;
  };
  /// One scan through each database that has families. It ends when what it found is deleted.
  struct Pass {
    uint16_t database = 0;
    std::string cursor = "0";
    std::map<uint16_t, FamilySet> families;  // By database.
    size_t bytes = 0;
    Holds holds;
    std::deque<Found> found;
    bool at_end = false;
  };

  [[nodiscard]] TimePoint due(Step step, TimePoint may_delete_at, TimePoint now) const;
  [[nodiscard]] bool is_member(uint16_t database, std::string_view name) const;
  [[nodiscard]] std::vector<std::string> prefixes() const;
  void index(std::string_view name);
  std::shared_ptr<Hold> make_hold();
  void admit_waiting();
  static Walk begin_walk(const Place& place, Owed& owed);
  void take(size_t most, rules::KeyBatch& keys);
  ScanRequest request_page(TimePoint now);
  void begin_pass();
  Duration rest_after_loss(TimePoint now);
  void give_up(Duration rest, TimePoint now);
  std::optional<std::string> check_size(TimePoint now);

  const rules::RuleSet& rules_;
  std::string_view own_prefix_;
  double scans_per_second_;
  Limits limits_;
  std::multimap<uint16_t, Known> templates_;  // By database.

  State state_ = State::missing;
  KeyIndex index_;
  bool is_tracking_ = false;
  TimePoint may_track_at_;
  TimePoint tracked_at_;
  Duration last_rest_{};

  // A family moves from `waiting_`, by way of `admitted_`, to `reading_` or to the pass.
  std::map<std::pair<uint16_t, std::string>, rules::RuleIndex> waiting_;
  std::shared_ptr<Hold> waiting_hold_;
  std::map<Place, Owed> admitted_;  // For each walk in `reading_`, what its successor will take.
  std::deque<Walk> reading_;
  std::optional<Pass> pass_;
  Holds deleting_;
  std::vector<std::weak_ptr<Hold>> holds_;
  size_t bytes_ = 0;
  bool is_searching_ = false;  // The last step mostly looked at names in vain.

  Step last_step_ = probe;
  TimePoint hear_at_;
  size_t last_lot_ = 0;  // How many names were heard last.
  TimePoint probed_at_;
  TimePoint may_scan_at_;
  rules::KeyBatch probing_;
};

}  // namespace lockstep::lane
