#include "sources/messages/formats/splitter.h"

#include "sources/messages/formats/reader.h"

namespace lockstep::messages {
namespace {

bool is_space(char byte) { return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n'; }

}  // namespace

void Splitter::feed(std::string_view bytes) {
  for (const char byte : bytes) {
    step(byte);
    if (byte == '\n') ++line_;
    previous_ = byte;
  }
}

void Splitter::finish() {
  if (state_ != State::between) end_message();
}

void Splitter::step(char byte) {
  switch (state_) {
    case State::between:
      return between(byte);
    case State::object:
      return in_object(byte);
    case State::other:
      return in_other(byte);
    case State::comment:
      if (previous_ != '*' || byte != '/') return;
      message_.clear();
      state_ = State::between;
      return;
    case State::string:
    case State::escape:
      if (byte == '\n') return end_message();
      keep(byte);
      if (state_ == State::escape) {
        state_ = State::string;
      } else if (byte == '\\' || byte == '"') {
        state_ = byte == '"' ? State::object : State::escape;
      }
  }
}

void Splitter::between(char byte) {
  if (is_space(byte) || byte == ',') return;
  if (byte == (in_list_ ? ']' : '[')) {
    in_list_ = !in_list_;
    return;
  }
  first_line_ = line_;
  state_ = byte == '{' ? State::object : State::other;
  step(byte);
}

void Splitter::in_object(char byte) {
  if (starts_next_message(byte)) {
    end_message();
    return between(byte);
  }
  keep(byte);
  if (!is_space(byte)) last_token_ = byte;
  if (byte == '"') {
    state_ = State::string;
  } else if (byte == '{' || byte == '[') {
    if (++depth_ <= max_message_depth) open_ += byte;
  } else if (byte == '}' || byte == ']') {
    if (depth_-- <= max_message_depth) open_.pop_back();
    if (depth_ == 0) end_message();
  }
}

// At the start of a line, an object goes on with this message only as an element of an array.
bool Splitter::starts_next_message(char byte) const {
  if (byte != '{' || previous_ != '\n' || depth_ == 0) return false;
  return depth_ > max_message_depth || open_.back() != '[' ||
         (last_token_ != '[' && last_token_ != ',');
}

void Splitter::in_other(char byte) {
  if (byte == '\n' || (in_list_ && message_ == "null")) {
    end_message();
    return between(byte);
  }
  keep(byte);
  if (message_ == "/*") state_ = State::comment;
  if (message_ == "\xEF\xBB\xBF") {
    message_.clear();
    state_ = State::between;
  }
}

void Splitter::keep(char byte) {
  if (message_.size() <= max_message_bytes) message_ += byte;
}

void Splitter::end_message() {
  const bool is_comment = message_.starts_with('#') || message_.starts_with("//");
  if (!is_comment) take_(message_, first_line_);
  message_.clear();
  open_.clear();
  depth_ = 0;
  state_ = State::between;
}

}  // namespace lockstep::messages
