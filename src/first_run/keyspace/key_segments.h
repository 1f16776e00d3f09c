#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "first_run/keyspace/words.h"

namespace lockstep::first_run {

/// What a stretch of a key looks like. A digest is 32 hex digits.
enum class Form { literal, number, uuid, digest, date, text };

struct Token {
  Form form = Form::literal;
  std::string text;
};

/// One delimiter, or what stands between two: "user_42" is a literal and a number.
struct Segment {
  std::string text;
  std::vector<Token> tokens;

  /// The same for segments that differ only in their values.
  [[nodiscard]] std::string signature() const;
};

struct SplitKey {
  std::optional<std::string> java_prefix;  ///< If the rest is a serialised Java string.
  std::vector<Segment> segments;           ///< Every second one is a delimiter.
};

SplitKey split_key(std::string_view key, const Stems& tables);

}  // namespace lockstep::first_run
