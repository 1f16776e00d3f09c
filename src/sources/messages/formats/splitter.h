#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace lockstep::messages {

/// Finds the messages in a file as people save them: one a line, pretty-printed or in one JSON
/// array, with blank lines, comments and byte order marks between. A message that is cut short ends
/// where the next begins. One past the limit of size is cut off a byte later.
class Splitter {
 public:
  using Take = std::function<void(std::string_view message, size_t line)>;

  explicit Splitter(Take take) : take_(std::move(take)) {}

  /// Takes the file's next bytes.
  void feed(std::string_view bytes);
  void finish();

 private:
  enum class State { between, object, string, escape, other, comment };

  void step(char byte);
  void between(char byte);
  void in_object(char byte);
  void in_other(char byte);
  [[nodiscard]] bool starts_next_message(char byte) const;
  void keep(char byte);
  void end_message();

  Take take_;
  State state_ = State::between;
  std::string message_;
  std::string open_;  // The brackets that are, up to the limit of nesting.
  size_t depth_ = 0;
  bool in_list_ = false;
  char previous_ = '\n';
  char last_token_ = 0;
  size_t line_ = 1;
  size_t first_line_ = 1;
};

}  // namespace lockstep::messages
