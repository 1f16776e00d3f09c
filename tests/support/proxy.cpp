#include "support/proxy.h"

#include <sys/socket.h>

#include <array>

#include "base/errors.h"

namespace lockstep::lab {

Proxy::Proxy(uint16_t target) : listener_(listen_on_loopback(port())), target_(target) {
  if (!listener_) throw unavailable("cannot listen on {}", address().text());
  acceptor_ = std::jthread([this] { accept_links(); });
}

Proxy::~Proxy() {
  refuse();
  shutdown(listener_.get(), SHUT_RDWR);
}

void Proxy::accept_links() {
  while (true) {
    Descriptor client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client && (errno == EINTR || errno == ECONNABORTED)) continue;
    if (!client) return;

    const std::scoped_lock lock(mutex_);
    ++links_accepted_;
    links_.remove_if([](const Link& link) { return link.directions_open == 0; });
    Descriptor target = mode_ == Mode::refusing ? Descriptor() : connect_to_loopback(target_);
    if (!target) continue;
    Link& link = links_.emplace_back();
    link.client = std::move(client);
    link.target = std::move(target);
    link.silent = mode_ == Mode::silent;
    link.upstream = std::jthread([this, &link] { pump(link, link.client, link.target); });
    link.downstream = std::jthread([this, &link] { pump(link, link.target, link.client); });
  }
}

void Proxy::pump(Link& link, const Descriptor& from, const Descriptor& to) {
  std::array<char, size_t{64} * 1024> buffer;
  for (bool flowing = true; flowing;) {
    const ssize_t received = TEMP_FAILURE_RETRY(recv(from.get(), buffer.data(), buffer.size(), 0));
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !link.silent || link.cut; });
    if (received <= 0 || link.cut) break;

    size_t size = received;
    bool last = false;
    if (bytes_until_cut_ && &to == &link.client) {
      size = std::min(size, *bytes_until_cut_);
      *bytes_until_cut_ -= size;
      last = *bytes_until_cut_ == 0;
      if (last) bytes_until_cut_.reset();
    }
    lock.unlock();
    flowing = send(to.get(), buffer.data(), size, MSG_NOSIGNAL) == static_cast<ssize_t>(size);
    if (last) cut();
  }
  shutdown(to.get(), SHUT_RDWR);
  const std::scoped_lock lock(mutex_);
  if (--link.directions_open > 0) return;
  // Only closing resets a peer that is blocked in a write.
  link.client = Descriptor();
  link.target = Descriptor();
}

void Proxy::cut_locked() {
  for (Link& link : links_) {
    link.cut = true;
    shutdown(link.client.get(), SHUT_RDWR);
    shutdown(link.target.get(), SHUT_RDWR);
  }
  changed_.notify_all();
}

void Proxy::cut() {
  const std::scoped_lock lock(mutex_);
  cut_locked();
}

void Proxy::cut_after(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  bytes_until_cut_ = bytes;
}

void Proxy::refuse() {
  const std::scoped_lock lock(mutex_);
  mode_ = Mode::refusing;
  cut_locked();
}

void Proxy::silence() {
  const std::scoped_lock lock(mutex_);
  mode_ = Mode::silent;
  for (Link& link : links_) link.silent = true;
}

void Proxy::silence_open_links() {
  const std::scoped_lock lock(mutex_);
  for (Link& link : links_) link.silent = true;
}

void Proxy::restore() {
  const std::scoped_lock lock(mutex_);
  mode_ = Mode::open;
  for (Link& link : links_) link.silent = false;
  changed_.notify_all();
}

void Proxy::switch_to(uint16_t target) {
  const std::scoped_lock lock(mutex_);
  target_ = target;
}

size_t Proxy::links_accepted() const {
  const std::scoped_lock lock(mutex_);
  return links_accepted_;
}

bool Proxy::cut_pending() const {
  const std::scoped_lock lock(mutex_);
  return bytes_until_cut_.has_value();
}

}  // namespace lockstep::lab
