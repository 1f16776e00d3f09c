#pragma once

#include <memory>
#include <string_view>

#include "change/source.h"

namespace lockstep::rules {
class RuleSet;
}

namespace lockstep::messages {

class Reader;

/// Turns a broker's messages of one format into work. It does no I/O. For one thread.
class MessageReader {
 public:
  virtual ~MessageReader() = default;

  /// Adds one message's keys, sweeps and count of rows to `batch`, and may set its `committed_at`.
  /// Throws Error, naming the cause, for a message that is malformed or past a limit.
  virtual void read(std::string_view message, change::Batch& batch) = 0;
};

/// For another tool's messages. `reader` must outlive it.
std::unique_ptr<MessageReader> make_foreign_reader(const Reader& reader);

}  // namespace lockstep::messages
