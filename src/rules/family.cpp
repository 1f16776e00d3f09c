#include "rules/family.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace lockstep::rules {

bool is_word_byte(unsigned char byte) { return byte >= 128 || std::isalnum(byte) != 0; }

std::string_view take_word(std::string_view& text) {
  const auto first = std::ranges::find_if(text, is_word_byte);
  const auto last = std::find_if_not(first, text.end(), is_word_byte);
  text = {last, text.end()};
  return {first, last};
}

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

// A star may lengthen a word that it touches.
std::vector<std::string_view> Family::words() const {
  std::vector<std::string_view> words;
  for (const std::string& piece : pieces_) {
    for (std::string_view rest = piece; !rest.empty();) {
      const std::string_view word = take_word(rest);
      const bool follows_star = word.data() == piece.data() && &piece != &pieces_.front();
      const bool precedes_star = rest.empty() && &piece != &pieces_.back();
      if (!word.empty() && !follows_star && !precedes_star) words.push_back(word);
    }
  }
  return words;
}

}  // namespace lockstep::rules
