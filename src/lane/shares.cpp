#include "lane/shares.h"

#include <algorithm>

#include "base/text.h"

namespace lockstep::lane {
namespace {

// A damaged position may have too few words. No source reads this one, so it sweeps.
std::string word_of(const change::Position& position, size_t share, size_t count) {
  const std::vector<std::string_view> words = split(position, ' ');
  return words.size() == count ? std::string(words[share]) : "?";
}

void narrow(Checkpoint& whole, const Checkpoint& share) {
  std::erase_if(whole.templates, [&](const auto& one) { return !share.templates.contains(one); });
  whole.slots &= share.slots;
  if (whole.sweeps == share.sweeps && whole.replid == share.replid) return;
  SweepPlan both{.paused = whole.sweeps.paused || share.sweeps.paused};
  both.request(whole.sweeps.unfinished(), true);
  both.request(share.sweeps.unfinished(), true);
  whole.sweeps = std::move(both);
}

}  // namespace

std::vector<Checkpoint> split_checkpoint(const Checkpoint& whole, size_t count) {
  std::vector<Checkpoint> shares(count, whole);
  if (count == 1) return shares;
  for (size_t i = 0; i < count; ++i) shares[i].position = word_of(whole.position, i, count);
  return shares;
}

std::optional<Checkpoint> join_checkpoints(std::span<const std::optional<Checkpoint>> shares,
                                           const change::Position& otherwise) {
  if (shares.size() == 1) return shares.front();
  std::optional<Checkpoint> whole;
  std::vector<std::string> words;
  for (const std::optional<Checkpoint>& share : shares) {
    words.push_back(share ? word_of(share->position, 0, 1)
                          : word_of(otherwise, words.size(), shares.size()));
    if (!share) continue;
    if (!whole) whole = share;
    narrow(*whole, *share);
  }
  if (!whole) return std::nullopt;
  whole->position = join(words, " ");
  if (std::ranges::any_of(shares, [](const auto& share) { return !share; })) whole->templates = {};
  return whole;
}

}  // namespace lockstep::lane
