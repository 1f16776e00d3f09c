#include "unit/sources/mysql/binlog/allocations.h"

#include <cstdlib>
#include <new>

namespace {

thread_local lockstep::test::Allocated total;

}  // namespace

lockstep::test::Allocated lockstep::test::allocated() { return total; }

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++total.count;
  total.bytes += size;
  return std::malloc(size);
}

void* operator new(size_t size) {
  void* memory = operator new(size, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
