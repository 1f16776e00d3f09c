#pragma once

#include <cstddef>

namespace lockstep::test {

struct Allocated {
  size_t count = 0;
  size_t bytes = 0;
};

/// All that this thread has ever asked of operator new.
Allocated allocated();

}  // namespace lockstep::test
