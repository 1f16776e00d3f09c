#include "lane/key_index.h"

#include <algorithm>

namespace lockstep::lane {

void KeyIndex::add(const rules::Key& key, bool is_in_doubt) {
  const Place place{key.database, key.name};
  if (doubted_.contains(place)) return;
  if (const auto found = trusted_.find(place); found != trusted_.end()) {
    if (is_in_doubt) doubted_.insert(trusted_.extract(found));
    return;
  }
  Name name{std::make_unique<char[]>(key.name.size()), static_cast<uint32_t>(key.name.size()),
            key.database};
  std::ranges::copy(key.name, name.bytes.get());
  name_bytes_ += name.size;
  (is_in_doubt ? doubted_ : trusted_).insert(std::move(name));
}

void KeyIndex::remove(const rules::Key& key) {
  for (Names* names : {&trusted_, &doubted_}) {
    const auto found = names->find(Place{key.database, key.name});
    if (found == names->end()) continue;
    name_bytes_ -= found->size;
    names->erase(found);
  }
}

void KeyIndex::doubt_all() {
  if (trusted_.size() > doubted_.size()) trusted_.swap(doubted_);
  doubted_.merge(trusted_);
}

void KeyIndex::take_doubted(size_t most, rules::KeyBatch& keys) {
  for (size_t i = 0; i < most && !doubted_.empty(); ++i) {
    const auto [database, name] = doubted_.begin()->place();
    keys.add({.name = name, .database = database});
    trusted_.insert(doubted_.extract(doubted_.begin()));
  }
}

bool KeyIndex::take(Cursor& cursor, size_t most, size_t& looks, rules::KeyBatch& keys) {
  const Place from{cursor.database, cursor.next};
  auto trusted = trusted_.lower_bound(from);
  auto doubted = doubted_.lower_bound(from);
  while (trusted != trusted_.end() || doubted != doubted_.end()) {
    const bool is_trusted =
        doubted == doubted_.end() || (trusted != trusted_.end() && *trusted < *doubted);
    auto& at = is_trusted ? trusted : doubted;
    const auto [database, name] = at->place();
    if (database != cursor.database || !name.starts_with(cursor.prefix)) break;
    if (looks == 0 || keys.size() >= most) {
      cursor.next = name;
      return false;
    }
    --looks;
    if (const auto rule = cursor.families.find(name)) {
      keys.add({.name = name, .database = database, .rule = *rule});
      name_bytes_ -= name.size();
      at = (is_trusted ? trusted_ : doubted_).erase(at);
    } else {
      ++at;
    }
  }
  return true;
}

size_t KeyIndex::bytes() const {
  constexpr size_t bytes_a_name = 80;
  return name_bytes_ + size() * bytes_a_name;
}

}  // namespace lockstep::lane
