#pragma once

#include <span>
#include <vector>

#include "redis/client.h"
#include "rules/key_batch.h"

namespace lockstep::first_run {

/// What a key or a hash's field held at one moment.
struct Sighting {
  enum class State { failed, missing, too_large, read };

  State state = State::failed;
  size_t digest = 0;  ///< Of its bytes, if they were read.

  bool operator==(const Sighting&) const = default;
};

/// Looks at keys of any type with commands that only read. It holds a few megabytes at most: a
/// string past 1 MiB, or a collection of more than 1,000 members, is not read. What goes wrong is
/// put in `trouble`.
std::vector<Sighting> look_at(redis::Client& client, std::span<const rules::Key> keys,
                              std::string& trouble);

}  // namespace lockstep::first_run
