#include "rules/template.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "rules/glob.h"
#include "rules/java_string.h"

namespace lockstep::rules {
namespace {

using State = Value::State;

class Renderer {
 public:
  Renderer(std::span<const Value> values, size_t variant, Scratch& scratch, std::string& out)
      : values_(values), variant_(variant), scratch_(scratch), out_(out) {}

  State append(std::span<const Part> parts) {
    State state = State::text;
    for (const Part& part : parts) {
      if (part.kind == Part::Kind::literal) {
        out_ += part.text;
      } else if (part.kind == Part::Kind::range) {
        append_range_number(part, variant_ / part.stride % part.count, out_);
      } else {
        state = std::max(state, append_placeholder(part));
      }
    }
    return state;
  }

  State append_glob(std::span<const Part> parts) {
    State state = State::text;
    for (const Part& part : parts) {
      const size_t start = out_.size();
      if (part.kind == Part::Kind::any) {
        out_ += '*';
      } else {
        state = std::max(state, append({&part, 1}));
        out_ += escape_glob(take_from(start));
      }
    }
    return state;
  }

  // Moves the output from `start` on to the scratch, for a filter to write its result in its place.
  std::string_view take_from(size_t start) {
    scratch_.bytes.assign(out_, start);
    out_.resize(start);
    return scratch_.bytes;
  }

 private:
  State append_placeholder(const Part& part) {
    const size_t start = out_.size();
    State state = State::text;
    if (part.kind == Part::Kind::group) {
      state = append(part.parts);
    } else {
      state = values_[part.input].state;
      out_ += values_[part.input].text;
    }
    for (const Filter& filter : part.filters) {
      if (state == State::text && !filter.append(take_from(start), out_)) state = State::null;
    }
    if (state != State::null || !part.null_text) return state;
    out_.resize(start);
    out_ += *part.null_text;
    return State::text;
  }

  std::span<const Value> values_;
  size_t variant_;
  Scratch& scratch_;
  std::string& out_;
};

}  // namespace

void append_range_number(const Part& range, size_t index, std::string& out) {
  fmt::format_to(std::back_inserter(out), "{:0{}}", range.first + index, range.width);
}

State Template::render(std::span<const Value> values, size_t variant, Scratch& scratch,
                       std::string& out) const {
  out.clear();
  Renderer renderer(values, variant, scratch, out);
  const State state = is_family ? renderer.append_glob(parts) : renderer.append(parts);
  if (!java_prefix || state != State::text) return state;
  const std::string_view plain = renderer.take_from(0);
  out = *java_prefix;
  return append_java_string(plain, scratch.units, out) ? State::text : State::null;
}

std::string Template::literal_text() const {
  std::string literal = java_prefix.value_or("");
  for (const Part& part : parts) {
    if (part.kind == Part::Kind::literal) literal += part.text;
  }
  return literal;
}

}  // namespace lockstep::rules
