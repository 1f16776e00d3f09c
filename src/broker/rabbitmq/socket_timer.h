#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "base/time.h"

namespace lockstep::rabbitmq {

/// Shuts a socket down when a call on it is overdue. rabbitmq-c has no deadline for sending, and a
/// broker that is short of disk or memory simply stops reading.
class SocketTimer {
 public:
  /// It keeps a duplicate, since the library may close its own at any time.
  explicit SocketTimer(int socket) : socket_(fcntl(socket, F_DUPFD_CLOEXEC, 0)) {
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (sleep_for(250ms, stop)) {
        if (Clock::now() < deadline_.load()) continue;
        fired_ = true;
        shutdown(socket_, SHUT_RDWR);
      }
    });
  }

  ~SocketTimer() {
    thread_ = {};
    close(socket_);
  }

  /// Watches until it is destroyed.
  class Watch {
   public:
    Watch(SocketTimer& timer, TimePoint deadline) : timer_(timer) { timer.deadline_ = deadline; }
    ~Watch() { timer_.deadline_ = TimePoint::max(); }
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

   private:
    SocketTimer& timer_;
  };

  [[nodiscard]] bool fired() const { return fired_; }

 private:
  int socket_;
  std::atomic<TimePoint> deadline_ = TimePoint::max();
  std::atomic<bool> fired_ = false;
  std::jthread thread_;
};

}  // namespace lockstep::rabbitmq
