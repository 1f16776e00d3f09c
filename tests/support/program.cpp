#include "support/program.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace lockstep::test {
namespace {

lab::Command prepare(const lab::TempFolder& folder, std::vector<std::string> words,
                     std::string_view config, std::vector<std::string> environment) {
  if (!config.empty()) folder.write("lockstep.toml", config);
  words.insert(words.begin(), program_path());
  environment.insert(environment.begin(), "LOCKSTEP_CONFIG");
  return {std::move(words), std::move(environment), folder.path()};
}

}  // namespace

std::string program_path() {
  if (const char* folder = getenv("LOCKSTEP_PROGRAMS")) {
    return std::filesystem::absolute(folder) / "lockstep";
  }
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename("lockstep");
}

Program::Program(const std::vector<std::string>& arguments, std::string_view config,
                 std::vector<std::string> environment)
    : Process(prepare(*this, arguments, config, std::move(environment))) {}

Program::~Program() {
  const std::string log = err();
  if (log.find("Sanitizer:") != std::string::npos ||
      log.find(": runtime error: ") != std::string::npos) {
    ADD_FAILURE() << "a sanitizer has reported:\n" << log;
  }
}

size_t Program::count_in_log(std::string_view text) const {
  const std::string log = err();
  size_t count = 0;
  for (size_t at = log.find(text); at != std::string::npos; at = log.find(text, at + 1)) ++count;
  return count;
}

void Program::wait_for_log(std::string_view text, size_t times) const {
  wait_until([&] { return count_in_log(text) >= times; }, fmt::format("log \"{}\"", text));
}

}  // namespace lockstep::test
