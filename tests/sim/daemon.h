#pragma once

#include <deque>
#include <list>
#include <map>

#include "lane/lane.h"
#include "sim/database.h"

namespace lockstep::sim {

/// The config that a seed's daemons share.
struct Config {
  std::vector<Duration> repeats;
  double cap = 0;
  lane::Schedule::Limits limits;
  lane::Families::Limits family_limits;
};

/// What daemons act on, and who watches them.
struct Site {
  World& world;
  Database& database;
  Cache& cache;
  Config config;
  std::function<void(size_t server, const std::string& checkpoint)> on_saved;
  std::function<void(rules::SweepCause cause, const std::string& reason)> on_sweep;
  std::function<void()> on_takeover;
  std::optional<KeyId> denied;  ///< A key that the ACL keeps the daemons from.
  bool queue_is_down = false;
};

/// One process: the real machines, under drivers that do with models what the daemon's threads do
/// with sockets. Destroying it kills it.
class Daemon {
 public:
  Daemon(Site& site, std::string name, size_t run);
  ~Daemon();
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;

  [[nodiscard]] bool is_active() const { return standby_.is_active(); }
  /// The database has more to read.
  void wake();

  void pause(Duration duration);
  /// Finishes as on SIGTERM. It is then to be destroyed within 3 s.
  void stop();
  void cut_off_database(Duration duration);
  void cut_off_server(size_t server, Duration duration);

 private:
  class Shard;
  struct Pipeline;
  using Life = std::shared_ptr<bool>;

  /// Runs `step` in this process, unless `life` has ended by then.
  void after(Duration delay, const Life& life, std::function<void()> step);
  void tick();
  void claim();
  void arrange_lanes();
  void follow(bool wants_position);
  void retry(std::vector<KeyId> keys, std::function<void()> then);
  [[nodiscard]] bool reaches(size_t server) const;
  [[nodiscard]] bool reaches_database() const;
  /// Deletes a key wherever it is now.
  bool erase(KeyId key);

  Site& site_;
  World& world_;
  std::string name_;
  Duration latency_;
  Life life_ = std::make_shared<bool>();
  Pacer deletes_;
  Pacer sweep_deletes_{200};
  lane::Settings settings_;
  lane::Standby standby_;
  std::unique_ptr<Pipeline> pipeline_;
  bool stopping_ = false;
  TimePoint paused_until_;
  TimePoint database_cut_until_;
  std::map<size_t, TimePoint> server_cut_until_;
};

}  // namespace lockstep::sim
