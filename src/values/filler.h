#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "cache/commands.h"
#include "values/context.h"
#include "values/loader.h"

namespace lockstep::values {

enum class Existing { keep, replace };

/// What became of some keys.
struct Filled {
  uint64_t written = 0;
  uint64_t present = 0;  ///< Left as they were.
  uint64_t empty = 0;    ///< The select gives no value.
  uint64_t raced = 0;    ///< The row changed meanwhile, or a client was at work on the key.
  uint64_t failed = 0;
  std::string problem;  ///< Why the first of those failed.

  Filled& operator+=(const Filled& other);
};

/// Writes keys' values beside live writes, such that an older value never stays over a newer one.
/// For one thread.
class Filler {
 public:
  Filler(const Context& context, const std::stop_token& stop)
      : context_(context), loader_(context.setup().mysql, stop) {}

  /// Keys that are off limits are passed over. Those whose lease or intent another holds are added
  /// to `busy`. Throws Error.
  Filled fill(const ValueRule& value, std::vector<Target> targets, Existing existing,
              std::vector<std::string>* busy = nullptr);

 private:
  struct Round {
    const ValueRule& value;
    redis::Client& client;
    Existing existing;
    std::vector<std::string>* busy;
    Filled filled;
    bool outlasted_hold = false;
    /// Of the fenced entries that serve no reader, by their keys.
    std::unordered_map<std::string, std::string> stale_tokens;
  };

  void drop_present(Round& round, std::vector<Target>& targets);
  void fill_batch(Round& round, std::span<const Target> targets);
  void fill_plain(Round& round, std::span<const Target> targets);
  void confirm_plain(Round& round, std::span<const Target> targets,
                     std::span<const Content> written);
  void fill_fenced(Round& round, std::span<const Target> targets);
  std::vector<Loaded> load(Round& round, std::span<const Target> targets);
  std::vector<Loaded> timed_load(Round& round, std::span<const Target> targets);

  const Context& context_;
  Loader loader_;
  /// The life of a lease, or of a value that is not confirmed yet. It follows the loads' time.
  cache::Millis hold_ = 2s;
};

}  // namespace lockstep::values
