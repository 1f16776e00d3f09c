#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "lockstep/error.h"

namespace lockstep {

/// Turns values into cached bytes and back. Strings and numbers are built in. For a type of your
/// own, specialise it with the same two functions. If `decode` throws a std::exception for a cached
/// value, that is loaded anew. Whatever else they throw reaches the caller.
template <typename T>
struct Codec;

template <>
struct Codec<std::string> {
  static std::string encode(const std::string& value) { return value; }
  static std::string decode(std::string bytes) { return bytes; }
};

/// Numbers are stored as decimal text, which any language can read.
template <typename T>
  requires(std::is_arithmetic_v<T> && !std::same_as<T, bool>)
struct Codec<T> {
  static std::string encode(T value) {
    std::array<char, 64> text{};
    return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
  }

  static T decode(const std::string& bytes) {
    T value{};
    const char* end = bytes.data() + bytes.size();
    const auto [stop, error] = std::from_chars(bytes.data(), end, value);
    if (error != std::errc() || stop != end) {
      throw Error(Error::Kind::corrupt,
                  "the cached value is not a number of the type asked for; "
                  "give each type of value a key prefix of its own");
    }
    return value;
  }
};

namespace cache {

/// For lockstep's own use. A read asks whether a cached payload decodes before it settles on it,
/// and this keeps the outcome, so that a hit is decoded once.
template <typename T>
class Decoded {
 public:
  bool accept(const std::string& payload) {
    if constexpr (std::same_as<T, std::string>) return true;  // take() moves it.
    try {
      value_.emplace(Codec<T>::decode(std::string(payload)));
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  /// The read goes on to its loader.
  void discard() { value_.reset(); }

  /// The answer of a read that returned `payload`.
  std::optional<T> take(std::optional<std::string>&& payload) {
    if (!payload) return std::nullopt;
    if (value_) return std::move(value_);
    return Codec<T>::decode(std::move(*payload));
  }

 private:
  std::optional<T> value_;
};

}  // namespace cache
}  // namespace lockstep
