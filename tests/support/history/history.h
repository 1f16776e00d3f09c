#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Checks what the readers and writers of a cache saw, whatever language they are written in.
//
// Each row holds a version that starts at 0, and each write adds 1 to it in the database. That
// gives the true order of the writes, so no search is needed. A client prints a line for each call:
//
//     read|write <key> <version read or written> <start> <end>
//
// Times are nanoseconds of the host's CLOCK_MONOTONIC: std::chrono::steady_clock, Java's
// System.nanoTime() and Python's time.monotonic_ns(). A write whose deletes were not done when it
// returned ends at INT64_MAX.
namespace lockstep::history {

struct Call {
  enum class Kind { read, write };

  Kind kind = Kind::read;
  std::string key;
  int64_t version = 0;
  int64_t start = 0;
  int64_t end = 0;
};

enum class Promise {
  read_your_writes,  ///< No read is older than a write that had returned before it began.
  linearizability,   ///< Nor older than a read that had.
};

/// Without the newline.
std::string format_call(const Call& call);

/// The joined output of any number of clients, in any order. Throws at a line of another form.
std::vector<Call> parse(std::string_view lines);

/// A sentence for each call that breaks the promise, or has a version that cannot be explained.
std::vector<std::string> violations(const std::vector<Call>& calls, Promise promise);

}  // namespace lockstep::history
