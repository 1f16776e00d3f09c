#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace lockstep::row {

/// Expands what MariaDB compressed, a column's value or the end of an event, into `buffer`, and
/// returns it. Throws Error (corrupt) if it is damaged or would take more than `limit` bytes.
std::string_view inflate(std::string_view compressed, size_t limit, std::string& buffer);

/// Frees a buffer that one large value has grown, so that it does not stay resident.
inline void release_if_large(std::string& buffer) {
  if (buffer.capacity() > (size_t{1} << 20)) std::string().swap(buffer);
}

}  // namespace lockstep::row
