#include "first_run/keyspace/words.h"

#include <cctype>
#include <span>

#include "base/text.h"

namespace lockstep::first_run {
namespace {

constexpr size_t max_words_in_a_name = 4;

void add_closing_stems(std::span<const std::string> words, std::vector<std::string>& stems) {
  for (size_t count = std::min(words.size(), max_words_in_a_name); count > 0; --count) {
    stems.push_back(stem_of(join(words.last(count), "")));
  }
}

}  // namespace

std::vector<std::string> words_of(std::string_view text) {
  std::string spaced;
  unsigned char previous = 0;
  for (const unsigned char byte : text) {
    if (std::isupper(byte) != 0 && std::islower(previous) != 0) spaced += ' ';
    spaced += byte >= 128 || std::isalnum(byte) != 0 ? static_cast<char>(byte) : ' ';
    previous = byte;
  }
  std::vector<std::string> words;
  for (const std::string_view word : split(spaced, ' ')) {
    if (!word.empty()) words.push_back(ascii_lower(word));
  }
  return words;
}

std::string stem_of(std::string_view name) {
  std::string stem = join(words_of(name), "");
  while (stem.size() > 2 && (stem.back() == 's' || stem.back() == 'e')) stem.pop_back();
  if (stem.ends_with('y')) stem.back() = 'i';
  return stem;
}

std::vector<std::string> closing_stems(std::string_view text) {
  std::vector<std::string> stems;
  add_closing_stems(words_of(text), stems);
  return stems;
}

std::vector<std::string> stems_in(std::string_view text) {
  std::vector<std::string> stems;
  for (std::vector<std::string> words = words_of(text); !words.empty(); words.pop_back()) {
    add_closing_stems(words, stems);
  }
  return stems;
}

}  // namespace lockstep::first_run
