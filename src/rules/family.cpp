#include "rules/family.h"

#include "base/text.h"

namespace lockstep::rules {

Family::Family(std::string_view glob) {
  for (size_t i = 0; i < glob.size(); ++i) {
    if (glob[i] == '*') {
      pieces_.emplace_back();
    } else {
      pieces_.back() += glob[glob[i] == '\\' && i + 1 < glob.size() ? ++i : i];
    }
  }
}

// The first place that a piece fits is always as good as any, so nothing is tried twice.
bool Family::holds(std::string_view key) const {
  if (pieces_.size() == 1) return key == prefix();
  if (!key.starts_with(prefix())) return false;
  key.remove_prefix(prefix().size());
  for (size_t i = 1; i + 1 < pieces_.size(); ++i) {
    const size_t at = key.find(pieces_[i]);
    if (at == std::string_view::npos) return false;
    key.remove_prefix(at + pieces_[i].size());
  }
  return key.ends_with(pieces_.back());
}

// Only a star takes a text that no template spells.
bool Family::holds(const Family& other) const { return holds(join(other.pieces_, "${*}")); }

}  // namespace lockstep::rules
