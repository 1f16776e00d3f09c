#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "sources/messages/formats/dialect.h"
#include "sources/messages/formats/reader.h"

namespace lockstep::messages {

/// Keys, and the values that they are made of, past this size in one message are left to a sweep.
inline constexpr size_t max_key_bytes_per_message = size_t{32} << 20;

/// Gives one rule's keys for the rows of a message. Safe from many threads.
class RuleReader {
 public:
  /// `rules` and `dialect` must outlive it.
  RuleReader(const rules::RuleSet& rules, rules::RuleIndex index, const Dialect& dialect,
             const Options& options);

  /// Appends the keys that can be known. If some cannot, it returns why.
  std::optional<std::string> add_keys(const Change& change, const FindColumn& find_column,
                                      rules::KeyBatch& keys) const;

 private:
  class Pass;

  const rules::RuleSet& rules_;
  rules::RuleIndex index_;
  const Dialect& dialect_;
  std::vector<Field> fields_;  // What the config knows of each input.
  /// An update matters only if it changes one of these. Empty: every update does.
  std::vector<std::string> watched_;
  mutable std::deque<std::atomic<bool>> told_of_assumption_;
};

}  // namespace lockstep::messages
