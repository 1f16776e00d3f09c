#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "sources/mysql/binlog/handler.h"

namespace lockstep::binlog {

/// Remembers what a Handler made of each table map. Every statement repeats its maps, so a repeat
/// costs one comparison. Ids are reused after a restart, so the bytes decide, never the id alone.
class TableCache {
 public:
  void remember(uint64_t id, std::string_view map);

  /// Who takes this table's rows, if anyone. Throws if there was no map for it.
  TableHandler* find(uint64_t id, row::Flavor flavor, Handler& handler);

  void rebind() { ++generation_; }

  /// Forgets all if it has grown large. Only safe between statements.
  void trim();

 private:
  struct Entry {
    std::string map;
    uint64_t generation = 0;  // When the handler was asked. 0 is never.
    std::unique_ptr<TableHandler> handler;
  };

  std::unordered_map<uint64_t, Entry> entries_;
  size_t weight_ = 0;
  uint64_t generation_ = 1;
};

}  // namespace lockstep::binlog
