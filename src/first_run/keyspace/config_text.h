#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "first_run/keyspace/proposal.h"

// The text of a config. A line that starts with "# " is a remark, and one with no space after its
// "#" is a setting that is switched off.
namespace lockstep::first_run {

/// A URL that is safe to write down.
struct PublicUrl {
  std::string text;
  std::vector<std::string> variables;  ///< They stand where the URL held passwords.
};

/// Puts ${`variable`} in place of a password. One that is a ${NAME} already stays.
PublicUrl hide_passwords(std::string_view url, const std::string& variable);

std::string servers_text(const PublicUrl& mysql, const PublicUrl& redis);

/// A `protect` list for the [redis] section, if some keys seem to be no cache.
std::string protect_text(std::span<const Proposal> proposals);

/// The proposed rules, and then the keys that none was found for.
std::string rules_text(std::span<const Proposal> proposals);

std::string examples_text(std::span<const rules::RuleSpec> examples);

/// The lines of a rule, each after `margin`.
std::string rule_text(const rules::RuleSpec& rule, std::string_view margin);

/// A TOML string.
std::string toml_string(std::string_view text);

}  // namespace lockstep::first_run
