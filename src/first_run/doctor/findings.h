#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace lockstep::first_run {

/// With a problem, `sync` does not start or misses changes. A warning needs a person's judgement.
enum class Severity { problem, warning, note };

struct Finding {
  Severity severity = Severity::note;
  std::string check;  ///< One word, for scripts. docs/first-run.md lists them.
  std::string message;
  std::string fix;  ///< May have several lines.

  bool operator==(const Finding&) const = default;
};

/// What `lockstep doctor` has to say.
class Findings {
 public:
  /// Drops a repeat. Reports show the first 20 of one check and severity, and count the rest.
  void add(Finding finding);

  /// Runs `step`. An Error from it becomes a problem, and then the result is false.
  bool attempt(std::string_view check, const std::function<void()>& step);

  [[nodiscard]] size_t count(Severity severity) const;
  [[nodiscard]] bool met_an_outage() const { return met_an_outage_; }

  [[nodiscard]] std::string text(bool in_colour) const;
  [[nodiscard]] Json json() const;

 private:
  [[nodiscard]] std::vector<Finding> shown() const;

  std::vector<Finding> findings_;
  bool met_an_outage_ = false;
};

/// For a message: the first `most` names, and then "others" if there are more.
std::string name_some(std::vector<std::string> names, size_t most, std::string_view separator);

}  // namespace lockstep::first_run
