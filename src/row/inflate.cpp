#include "row/inflate.h"

#include <libdeflate.h>

#include <memory>
#include <new>

#include "base/errors.h"
#include "row/bytes.h"

namespace lockstep::row {

std::string_view inflate(std::string_view compressed, size_t limit, std::string& buffer) {
  constexpr uint8_t zlib_method = 8;
  constexpr uint8_t without_wrapper = 0x08;
  constexpr size_t best_ratio = 1032;  // DEFLATE cannot do better.

  ByteReader in(compressed);
  const uint8_t header = in.byte();
  if (header >> 4 != zlib_method) throw corrupt("unknown compression method {}", header >> 4);
  const uint64_t size = big_endian(in.take(header & 0x07));
  const std::string_view data = in.rest();
  if (size > limit) throw corrupt("compressed data holds {} bytes; the limit is {}", size, limit);
  if (size > data.size() * best_ratio) throw corrupt("compressed data is cut short");

  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
      decompressor(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  buffer.resize(size);
  const auto expand =
      (header & without_wrapper) != 0 ? libdeflate_deflate_decompress : libdeflate_zlib_decompress;
  if (expand(decompressor.get(), data.data(), data.size(), buffer.data(), size, nullptr) !=
      LIBDEFLATE_SUCCESS) {
    throw corrupt("compressed data is damaged");
  }
  return buffer;
}

}  // namespace lockstep::row
