#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "change/source.h"
#include "row/column.h"
#include "rules/rule_set.h"
#include "sources/messages/formats/options.h"

namespace lockstep::messages {

inline constexpr size_t max_message_bytes = size_t{8} << 20;
/// Maxwell nests a JSON column's value in the message, and MySQL allows that 100 levels.
inline constexpr size_t max_message_depth = 128;

/// What a message asks for beside its keys.
struct Outcome {
  /// Each reason names the setting that would spare the sweep, if one would.
  std::vector<change::SweepRequest> sweeps;
  uint64_t rows = 0;  ///< Row changes that matched a rule.
  std::optional<WallClock::time_point> committed_at;
};

/// A column as the database has it now, for where neither a message nor `types` says.
using FindColumn = std::function<std::optional<row::Column>(
    const std::string& schema, const std::string& table, std::string_view column)>;

/// Turns another tool's change messages into the keys that the binlog would give. Sweeps also
/// need the columns' types: see patterns.h. Safe from many threads.
class Reader {
 public:
  /// `rules` must outlive it. Throws Error (invalid) for a wrong option.
  Reader(Format format, const rules::RuleSet& rules, const Options& options,
         FindColumn find_column = {});
  ~Reader();

  /// Appends the message's keys, but for protected ones. An empty message is a tombstone. Throws
  /// Error (corrupt) for one that is malformed or past a limit: it may hide a change to any table.
  Outcome read(std::string_view message, rules::KeyBatch& keys) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lockstep::messages
