#include "sim/cache.h"

#include <algorithm>
#include <utility>

namespace lockstep::sim {

Cache::Cache(size_t server_count, size_t masters) : servers(server_count) {
  for (Server& server : servers) server.replid = ++replids_;
  for (size_t range = 0; range < Keys::range_count; ++range) {
    owners_.at(range) = range * masters / Keys::range_count;
  }
}

bool Cache::has_slots(size_t server) const { return std::ranges::count(owners_, server) > 0; }

redis::NodeState Cache::locate(size_t server) const {
  redis::NodeState node{.is_master = true};
  for (size_t range = 0; range < Keys::range_count; ++range) {
    const redis::SlotSet& slots = Keys::get().ranges.at(range);
    if (owner(range) == server) node.owned |= slots;
    if (owner(range) == server && is_moving(range)) node.migrating |= slots;
    if (targets_.at(range) == server) node.importing |= slots;
  }
  return node;
}

std::optional<size_t> Cache::own_range(size_t server) const {
  for (size_t range = Keys::range_count; range-- > 0;) {
    if (owner(range) == server && !is_moving(range)) return range;
  }
  return std::nullopt;
}

bool Cache::serves(size_t server, KeyId key) const {
  const size_t range = Keys::get().range_of[key];
  return owner(range) == server &&
         (!is_moving(range) || servers[server].data.keys[key].kind != Cached::Kind::nothing);
}

bool Cache::erase(size_t server, KeyId key) {
  if (!serves(server, key)) return false;
  write(server, key, {});
  return true;
}

void Cache::write(size_t server, KeyId key, Cached cached) {
  const Cached before = std::exchange(servers[server].data.keys[key], cached);
  if (before.kind != Cached::Kind::nothing || cached.kind != Cached::Kind::nothing) {
    servers[server].changed.push_back(key);
  }
}

bool Cache::is_absent(size_t server, KeyId key) const {
  const size_t range = Keys::get().range_of[key];
  return owner(range) == server && !is_moving(range) &&
         servers[server].data.keys[key].kind == Cached::Kind::nothing;
}

lane::ScanPage Cache::scan(size_t server, const lane::ScanRequest& request) const {
  const Keys& keys = Keys::get();
  const std::string_view prefix = std::string_view(request.glob).substr(0, request.glob.find('*'));
  const size_t first = std::stoul(request.cursor);
  const size_t end = std::min(first + request.count, keys.count());
  lane::ScanPage page{.cursor = std::to_string(end % keys.count())};
  for (size_t place = first; place < end; ++place) {
    const KeyId key = (place + servers[server].replid * 37) % keys.count();
    if (servers[server].data.keys[key].kind != Cached::Kind::nothing &&
        keys.names[key].starts_with(prefix)) {
      page.names.push_back(keys.names[key]);
    }
  }
  return page;
}

Cache::OwnKeys* Cache::own_keys(size_t server, size_t range) {
  return owner(range) == server ? &servers[server].data.own.at(range) : nullptr;
}

Cache::Saved Cache::save(size_t server, size_t range, size_t replid,
                         const std::string& checkpoint) {
  OwnKeys* own = own_keys(server, range);
  if (own == nullptr) return Saved::redirected;
  if (servers[server].replid != replid) return Saved::other_replid;
  own->checkpoint = checkpoint;
  return Saved::yes;
}

size_t Cache::route(KeyId key) const {
  const size_t range = Keys::get().range_of[key];
  return serves(owner(range), key) ? owner(range) : targets_.at(range).value_or(0);
}

const Cached* Cache::find(KeyId key) {
  Server& server = servers[route(key)];
  const bool up = server.up && servers[owner(Keys::get().range_of[key])].up;
  return up && !server.refuses_writes ? &server.data.keys[key] : nullptr;
}

std::string* Cache::lease() {
  Server& server = servers[owner(0)];
  return server.up && !server.refuses_writes ? &server.data.own.front().lease : nullptr;
}

std::optional<lane::Standby::Answer> Cache::claim(const lane::Standby::Claim& claim) {
  std::string* found = lease();
  if (found == nullptr) return std::nullopt;
  const bool is_free = *found == claim.replaces || *found == lane::Standby::released ||
                       found->starts_with(claim.holder);
  return lane::Standby::Answer{is_free, is_free ? std::exchange(*found, claim.value) : *found};
}

void Cache::release(std::string_view holder) {
  std::string* found = lease();
  if (found != nullptr && found->starts_with(holder)) *found = lane::Standby::released;
}

// A node drops the keys of slots that it neither owns nor imports.
void Cache::rewind(size_t index) {
  Server& server = servers[index];
  const auto keeps = [&](size_t range) {
    return owner(range) == index || targets_.at(range) == index;
  };
  for (KeyId key = 0; key < Keys::get().count(); ++key) {
    if (!keeps(Keys::get().range_of[key])) server.replica.keys[key] = {};
  }
  for (size_t range = 0; range < Keys::range_count; ++range) {
    if (owner(range) != index) server.replica.own.at(range) = {};
  }
  server.data = server.replica;
  server.replid = ++replids_;
  server.has_evicted = false;
}

void Cache::move_key(KeyId key) {
  const size_t range = Keys::get().range_of[key];
  const Cached moving = servers[owner(range)].data.keys[key];
  if (moving.kind == Cached::Kind::nothing) return;
  write(targets_.at(range).value_or(0), key, moving);
  write(owner(range), key, {});
}

void Cache::finish_move(size_t range) {
  for (KeyId key = 0; key < Keys::get().count(); ++key) {
    if (Keys::get().range_of[key] == range) move_key(key);
  }
  const size_t target = std::exchange(targets_.at(range), std::nullopt).value_or(0);
  servers[target].data.own.at(range) = std::exchange(servers[owner(range)].data.own.at(range), {});
  owners_.at(range) = target;
}

}  // namespace lockstep::sim
