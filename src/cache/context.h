#pragma once

#include <memory>

#include "cache/notes.h"
#include "cache/running_loads.h"
#include "cache/steps.h"
#include "cache/switches.h"
#include "cache/watchdog.h"
#include "lockstep/options.h"
#include "redis/client.h"

namespace lockstep::cache {

/// What the reads and writes of one Cache share. A Lease keeps it alive.
struct Context : std::enable_shared_from_this<Context> {
  Context(CacheOptions cache_options, const redis::Options& redis_options)
      : options(std::move(cache_options)), client(redis_options) {}

  const CacheOptions options;
  redis::Client client;
  Counters counters;
  Gateway gateway{client};
  Steps steps{gateway, {options.prefix, options.lease, options.watchdog_cap}, counters};
  LoadGate gate{options.max_unleased_loads};
  LoadTracker tracker;
  Notes notes;
  Switches switches{client, options.prefix};
  Watchdog watchdog{client, std::min(options.lease, options.intent), options.watchdog_cap};
};

}  // namespace lockstep::cache
