#pragma once

#include <map>
#include <string>

#include "lab/stage.h"

namespace lockstep::lab {

/// Sees by MONITOR what Redis really runs on one key, whoever sends it, also from within scripts.
class KeyMonitor {
 public:
  /// Appends to `timeline`, under the name of the sender's Redis user.
  KeyMonitor(Stage& stage, std::string key, Timeline& timeline);

  /// Takes in all that Redis has run until now.
  void catch_up();

  /// Waits for the daemon's repeat after `delay`, for a commit that began at `commit`. A daemon
  /// that fails to is noted in the timeline: what it leaves behind is for the verdict to show.
  void wait_for_daemon(WallClock::time_point commit, Duration delay);

 private:
  void learn_users();
  void take_in(std::string_view line);

  Stage& stage_;
  std::string key_;
  Timeline& timeline_;
  redis::Connection monitor_;
  std::map<std::string, std::string, std::less<>> users_;  ///< By their address.
  std::string sender_;                                     ///< Of the latest command or script.
  std::vector<WallClock::time_point> daemon_deletes_;
};

}  // namespace lockstep::lab
