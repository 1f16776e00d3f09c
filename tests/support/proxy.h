#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "lab/servers/loopback.h"

namespace lockstep::lab {

/// A TCP proxy between two ports of 127.0.0.1 that fails on demand, as networks do. Safe from many
/// threads.
class Proxy {
 public:
  explicit Proxy(uint16_t target);
  ~Proxy();

  [[nodiscard]] uint16_t port() const { return port_.number(); }
  [[nodiscard]] Address address() const { return port_.address(); }

  /// Closes every open link. New ones work.
  void cut();
  /// Cuts once, when `bytes` more have gone from the target to clients, over all links.
  void cut_after(size_t bytes);
  /// Cuts, and closes each new link at once, until restore().
  void refuse();
  /// Links, new ones too, stay open but their bytes are held back, until restore().
  void silence();
  /// As silence(), but new links work: a firewall has forgotten the open ones.
  void silence_open_links();
  void restore();
  /// New links go to another port. Open ones stay where they are.
  void switch_to(uint16_t target);

  [[nodiscard]] size_t links_accepted() const;
  /// Whether the cut that cut_after() asked for is still to come.
  [[nodiscard]] bool cut_pending() const;

 private:
  enum class Mode { open, refusing, silent };
  struct Link {
    Descriptor client;
    Descriptor target;
    bool silent = false;
    bool cut = false;
    int directions_open = 2;
    std::jthread upstream;
    std::jthread downstream;
  };

  void accept_links();
  void pump(Link& link, const Descriptor& from, const Descriptor& to);
  void cut_locked();

  Port port_;
  Descriptor listener_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  uint16_t target_;
  Mode mode_ = Mode::open;
  std::optional<size_t> bytes_until_cut_;
  size_t links_accepted_ = 0;
  std::list<Link> links_;
  std::jthread acceptor_;
};

}  // namespace lockstep::lab
