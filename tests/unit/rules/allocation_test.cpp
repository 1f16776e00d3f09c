#include <cstdlib>

#include "unit/rules/tables.h"

// The sanitizers bring their own, and pair them with forms that are not replaced here.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
namespace {
thread_local size_t allocations = 0;
}

void* operator new(size_t size) {
  ++allocations;
  void* memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace lockstep::rules {
namespace {

TEST(BoundTable, AllocatesNothingForARow) {
  RuleSetSpec spec = one_rule(
      {.keys = {"a-key-longer-than-a-small-string:${id}:${1..3}",
                "${'user:${name|lower}:${name|hex}'|java}", "f:${'${id|mod(7)}:${name}'|md5}",
                "d:${id|date('%Y-%m-%d %H:%M:%S', 'Asia/Shanghai')}"},
       .field = "${name|upper}"});
  spec.protect = {"lock:*"};
  const RuleSet rules(spec);
  BoundTable table(rules, table_of({"id int", "name text"}));
  using row::Cell;
  const std::array before{Cell{Cell::State::value, "abcd"},
                          Cell{Cell::State::value, "Ébénézer Scrooge of London"}};
  const std::array after{Cell{Cell::State::value, "bcde"}, before[1]};

  KeyBatch batch;
  EXPECT_TRUE(table.add_keys(before, after, batch).empty());
  batch.clear();
  const size_t warmed = allocations;
  EXPECT_TRUE(table.add_keys(before, after, batch).empty());
  EXPECT_EQ(allocations, warmed);
  EXPECT_GT(warmed, 0);
  EXPECT_EQ(batch.size(), 12);
}

}  // namespace
}  // namespace lockstep::rules
#endif
