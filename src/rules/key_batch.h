#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::rules {

/// A rule's place in the config.
using RuleIndex = uint32_t;

/// One thing to delete: a key, one field of a hash, or a family of keys.
struct Key {
  std::string_view name;
  std::optional<std::string_view> field;
  uint16_t database = 0;
  RuleIndex rule = 0;
  bool is_family = false;  ///< The name is the glob of a Family.

  bool operator==(const Key&) const = default;
};

/// Keys packed into two buffers, so that adding one allocates nothing once they have grown.
class KeyBatch {
 public:
  /// Copies the key's bytes. A key equal to one of the last few is dropped: an update's two row
  /// images, and neighbouring rows, mostly give the same keys.
  void add(const Key& key) {
    constexpr size_t window = 4;
    for (size_t i = size(); i > 0 && size() - i < window; --i) {
      if ((*this)[i - 1] == key) return;
    }
    const std::string_view field = key.field.value_or("");
    entries_.push_back({static_cast<uint32_t>(bytes_.size()),
                        static_cast<uint32_t>(key.name.size()), static_cast<uint32_t>(field.size()),
                        key.rule, key.database, key.field.has_value(), key.is_family});
    bytes_.append(key.name).append(field);
  }

  /// Valid until the batch changes.
  Key operator[](size_t index) const {
    const Entry& entry = entries_[index];
    const char* name = bytes_.data() + entry.offset;
    Key key{{name, entry.name_size}, std::nullopt, entry.database, entry.rule, entry.is_family};
    if (entry.has_field) key.field.emplace(name + entry.name_size, entry.field_size);
    return key;
  }

  [[nodiscard]] size_t size() const { return entries_.size(); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[nodiscard]] size_t bytes() const { return bytes_.size() + entries_.size() * sizeof(Entry); }

  void clear() {
    bytes_.clear();
    entries_.clear();
  }

 private:
  struct Entry {
    uint32_t offset;
    uint32_t name_size;
    uint32_t field_size;
    RuleIndex rule;
    uint16_t database;
    bool has_field;
    bool is_family;
  };

  std::string bytes_;
  std::vector<Entry> entries_;
};

}  // namespace lockstep::rules
