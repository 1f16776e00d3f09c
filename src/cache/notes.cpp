#include "cache/notes.h"

#include <algorithm>

namespace lockstep::cache {

size_t Notes::Kept::bytes() const {
  constexpr size_t beside_each_name = 128;
  size_t sum = beside_each_name + key.size();
  for (const Stamp& stamp : note.stamps) sum += beside_each_name + stamp.tag.size();
  return sum;
}

std::optional<Note> Notes::find(std::string_view key, std::string_view token,
                                std::span<const std::string> tags) const {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end() || found->second->note.token != token) return std::nullopt;
  const Note& kept = found->second->note;
  Note note{.token = kept.token, .noted = kept.noted};
  for (const std::string& tag : tags) {
    const auto stamp = std::ranges::find(kept.stamps, tag, &Stamp::tag);
    if (stamp == kept.stamps.end()) return std::nullopt;
    note.stamps.push_back(*stamp);
  }
  return note;
}

void Notes::put(std::string_view key, Note note) {
  const std::scoped_lock lock(mutex_);
  erase(key);
  const auto kept = oldest_first_.insert(oldest_first_.end(), {std::string(key), std::move(note)});
  by_key_.emplace(kept->key, kept);
  bytes_ += kept->bytes();
  while (bytes_ > max_bytes_) erase(oldest_first_.front().key);
}

void Notes::forget(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  erase(key);
}

void Notes::erase(std::string_view key) {
  const auto found = by_key_.extract(key);
  if (!found) return;
  bytes_ -= found.mapped()->bytes();
  oldest_first_.erase(found.mapped());
}

}  // namespace lockstep::cache
