#pragma once

#include "lab/servers/process.h"

namespace lockstep::test {

/// The `lockstep` program in the folder that LOCKSTEP_PROGRAMS names, or else beside this test
/// program. The test's CMakeLists.txt needs add_dependencies(<test> lockstep).
std::string program_path();

/// A run of `lockstep <arguments>` in a folder of its own, which holds `config` as lockstep.toml.
/// For runs that share a folder, and so a retry queue, pass {"--config", path} and no `config`.
class Program : private lab::TempFolder, public lab::Process {
 public:
  explicit Program(const std::vector<std::string>& arguments, std::string_view config = "",
                   std::vector<std::string> environment = {});
  /// Fails the test if a sanitizer has reported anything.
  ~Program();

  [[nodiscard]] const lab::TempFolder& folder() const { return *this; }

  /// How often `text` stands in the log so far.
  [[nodiscard]] size_t count_in_log(std::string_view text) const;

  /// Throws, quoting the log, if the program ends or a minute passes first.
  void wait_for_log(std::string_view text, size_t times = 1) const;
};

}  // namespace lockstep::test
