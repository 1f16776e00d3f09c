#include "sources/mysql/binlog/table_cache.h"

#include "base/errors.h"
#include "sources/mysql/binlog/table_map.h"

namespace lockstep::binlog {
namespace {

// A table weighs its map's bytes and a share for what is made of them. This keeps a few thousand.
constexpr size_t entry_weight = 512;
constexpr size_t usual_weight = size_t{2} << 20;
constexpr size_t max_weight = size_t{64} << 20;

}  // namespace

void TableCache::remember(uint64_t id, std::string_view map) {
  if (weight_ > max_weight) {
    trim();
    throw corrupt("one statement's table maps take more than {} bytes", max_weight);
  }
  const auto [place, added] = entries_.try_emplace(id);
  Entry& entry = place->second;
  if (!added && entry.map == map) return;
  weight_ += entry_weight + map.size();
  entry = {.map = std::string(map)};
}

TableHandler* TableCache::find(uint64_t id, row::Flavor flavor, Handler& handler) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) throw corrupt("no table map came before the rows of table {}", id);
  Entry& entry = found->second;
  if (entry.generation != generation_) {
    entry.handler = handler.on_table(parse_table_map(entry.map, flavor));
    entry.generation = generation_;
  }
  return entry.handler.get();
}

void TableCache::trim() {
  if (weight_ <= usual_weight) return;
  entries_.clear();
  weight_ = 0;
}

}  // namespace lockstep::binlog
