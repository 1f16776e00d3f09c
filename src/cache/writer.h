#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "cache/context.h"
#include "cache/deletes.h"
#include "lockstep/cache.h"
#include "queue/retry_loop.h"

namespace lockstep::cache {

/// The writes of a Cache. Once a commit has returned, nothing here throws Error.
class Writer {
 public:
  Writer(Context& context, const redis::Options& redis_options);

  WriteResult write(const Keys& keys, const Cache::Commit& commit);
  WriteResult write_async(const Keys& keys, const Cache::Commit& commit);
  WriteResult write_double_delete(const Keys& keys, const Cache::Commit& commit,
                                  std::optional<Millis> delay);
  WriteResult write_strong(const Keys& keys, const Cache::Commit& commit);

  Queue::Outcome outcome(const WriteResult& result);

 private:
  void begin_write(const Keys& keys);
  WriteResult delete_now(const Keys& keys);
  WriteResult delete_later(DelayedDeletes::Job job, Duration delay);
  WriteResult enqueue(const Keys& keys, WallClock::time_point not_before);

  Context& context_;
  const uint16_t database_;
  const std::shared_ptr<Queue> queue_;  // Null if the default one cannot be made.
  std::once_flag warned_of_no_queue_;
  std::unique_ptr<queue::Deleter> deleter_;
  std::optional<queue::RetryLoop> retries_;
  DelayedDeletes delayed_;
};

}  // namespace lockstep::cache
