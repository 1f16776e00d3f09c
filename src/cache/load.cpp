#include "cache/load.h"

#include <algorithm>

namespace lockstep::cache {

using State = Attempt::State;

std::vector<Value> only(Value value) {
  std::vector<Value> values;
  values.push_back(std::move(value));
  return values;
}

Load::Load(Context& context, std::span<Attempt> attempts, const Lifetimes& lifetimes)
    : context_(context), attempts_(attempts), lifetimes_(lifetimes) {
  std::vector<redis::Command> extensions;
  for (size_t i = 0; i < attempts.size(); ++i) {
    const Attempt& attempt = attempts[i];
    if (attempt.state == State::answered || attempt.state == State::busy) continue;
    positions_.push_back(i);
    if (attempt.state != State::leased) continue;
    extensions.push_back(extend_lease(attempt.key, attempt.token, context.options.lease));
  }
  if (!extensions.empty()) watch_.emplace(context.watchdog, std::move(extensions));
}

Load::~Load() { context_.steps.release(attempts_); }

bool Load::needs_gate() const {
  return !std::ranges::all_of(positions_, [&](size_t i) { return attempts_[i].is_claimed(); });
}

void Load::begin() {
  std::vector<std::string_view> keys;
  keys.reserve(positions_.size());
  for (const size_t i : positions_) keys.push_back(attempts_[i].key);
  running_.emplace(context_.tracker, keys);
  context_.counters.loads.add(keys.size());
}

size_t Load::finish(std::vector<Value> values) {
  for (size_t i = 0; i < values.size(); ++i) attempts_[positions_[i]].value = std::move(values[i]);
  size_t stored = 0;
  if (context_.switches.access().fill) {
    use_up_notes();
    stored = context_.steps.fill(attempts_, lifetimes_);
  } else {
    context_.steps.release(attempts_);
  }
  for (const size_t i : positions_) attempts_[i].state = State::answered;
  running_->succeed();
  return stored;
}

void Load::use_up_notes() {
  for (Attempt& attempt : attempts_) {
    if (attempt.state != State::marked) continue;
    if (attempt.value || lifetimes_.absent_ttl > 0ms) {
      context_.notes.forget(attempt.key);
    } else {
      attempt.state = State::unfillable;  // The mark stays, for when the row exists.
    }
  }
}

}  // namespace lockstep::cache
