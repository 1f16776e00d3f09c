#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/time.h"
#include "cache/entry.h"

namespace lockstep::cache {

/// Lets the threads that miss one key share the work. The first, the leader, talks to Redis and may
/// load; the others wait for its answer.
///
/// An answer is only as new as the moment when its read began. A thread that arrived later may have
/// written the key in between, so it is not given that answer.
class SharedReads {
  struct Group {
    std::condition_variable ended;
    TimePoint deadline;
    size_t joined = 0;
    size_t served = 0;  // How many had joined when the leader's last read began.
    bool open = true;
    bool over = false;
    std::optional<Value> answer;
  };

 public:
  /// One thread's part in the key's open group. If the leader leaves without publish(), the
  /// followers get nothing.
  class Member {
   public:
    /// `deadline` is when this thread stops waiting for another's lease.
    Member(SharedReads& reads, std::string name, TimePoint deadline);
    ~Member();
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;

    [[nodiscard]] bool is_leader() const { return number_ == 0; }

    /// For a follower: the answer, unless there is none for it by `limit`.
    std::optional<Value> await(TimePoint limit);

    /// For the leader: the earliest deadline in the group.
    [[nodiscard]] TimePoint deadline() const;
    /// For the leader, before it reads Redis.
    void begin_look();
    /// For the leader, before it reads the database. Whoever comes now starts another group.
    void begin_load();
    void publish(const Value& answer);

   private:
    void close();

    SharedReads& reads_;
    const std::string name_;
    std::shared_ptr<Group> group_;
    size_t number_ = 0;
  };

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Group>> open_groups_;
};

}  // namespace lockstep::cache
