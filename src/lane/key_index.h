#pragma once

#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "lane/family_set.h"
#include "rules/key_batch.h"

namespace lockstep::lane {

/// The names of a shard's keys that may exist, in order, so that a family's lie side by side.
///
/// Redis says that a key has changed, but not whether it was written or deleted, nor in which
/// database. Such a name is *in doubt* until a probe has looked for the key.
class KeyIndex {
 public:
  /// How far the reading of some families has got, which share a prefix.
  struct Cursor {
    uint16_t database = 0;
    std::string prefix;
    FamilySet families;
    std::string next = prefix;
  };

  void add(const rules::Key& key, bool is_in_doubt);
  void remove(const rules::Key& key);
  void doubt_all();
  /// Adds at most `most` names that are in doubt, and trusts them from now on.
  void take_doubted(size_t most, rules::KeyBatch& keys);

  /// Moves the families' names to `keys`, at most `most` in all. Each name that it looks at costs
  /// one of `looks`. Returns whether they have no more.
  bool take(Cursor& cursor, size_t most, size_t& looks, rules::KeyBatch& keys);

  [[nodiscard]] size_t size() const { return trusted_.size() + doubted_.size(); }
  [[nodiscard]] size_t doubted() const { return doubted_.size(); }
  /// An estimate, with what the allocator adds.
  [[nodiscard]] size_t bytes() const;

 private:
  using Place = std::pair<uint16_t, std::string_view>;

  // Half the size of a string beside a number.
  struct Name {
    std::unique_ptr<char[]> bytes;
    uint32_t size = 0;
    uint16_t database = 0;

    [[nodiscard]] Place place() const { return {database, {bytes.get(), size}}; }
    friend auto operator<=>(const Name& a, const Name& b) { return a.place() <=> b.place(); }
    friend auto operator<=>(const Name& a, const Place& b) { return a.place() <=> b; }
  };
  using Names = std::set<Name, std::less<>>;

  Names trusted_;
  Names doubted_;
  size_t name_bytes_ = 0;
};

}  // namespace lockstep::lane
