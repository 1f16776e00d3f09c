#pragma once

#include <memory>
#include <optional>
#include <string>

#include "lockstep/codec.h"

namespace lockstep {

namespace cache {
class SingleLoad;
}

/// The right to load one key, from Cache::try_get(). The watchdog keeps it alive. Destroying it
/// unfilled lets another reader load. It may move between threads, and may outlive its Cache.
class Lease {
 public:
  Lease();
  Lease(Lease&& other) noexcept;
  Lease& operator=(Lease&& other) noexcept;
  ~Lease();

  /// Whether the holder should load the value and call fill().
  explicit operator bool() const { return load_ != nullptr; }

  /// Caches a value that was loaded after the lease was taken, and ends the lease. Returns false if
  /// nothing was cached, as after an invalidation or in an outage: the value is still the answer.
  template <typename T>
  bool fill(const std::optional<T>& value) {
    return fill_bytes(value ? std::optional<std::string>(Codec<T>::encode(*value)) : std::nullopt);
  }

 private:
  friend class Cache;
  bool fill_bytes(std::optional<std::string> bytes);

  std::unique_ptr<cache::SingleLoad> load_;
};

/// Neither a hit nor a lease means that another is loading or writing the key: ask again shortly.
/// Both mean that the value is good, and that its refresh has fallen to this caller.
template <typename T>
struct Lookup {
  bool hit = false;
  std::optional<T> value;  ///< On a hit; empty for a cached "not found".
  Lease lease;
};

}  // namespace lockstep
