#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rules/key_batch.h"

namespace lockstep::messages {

/// The tool that wrote a message.
enum class Format { canal, debezium, maxwell };

/// As spelled in the config and in flags.
inline constexpr std::array<std::string_view, 3> format_names{"canal", "debezium", "maxwell"};

/// What the config says that messages may not.
struct Options {
  /// Each rule's `types`: column definitions such as "price decimal(10,2)".
  std::map<rules::RuleIndex, std::vector<std::string>> types;
  /// The zone of Canal's JVM, in which it writes a TIMESTAMP.
  std::optional<std::string> time_zone;
};

}  // namespace lockstep::messages
