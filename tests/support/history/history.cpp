#include "support/history/history.h"

#include <algorithm>
#include <map>

#include "base/errors.h"
#include "base/text.h"

namespace lockstep::history {
namespace {

using Kind = Call::Kind;
using Calls = std::vector<const Call*>;

Call parse_call(std::string_view line) {
  const std::vector<std::string_view> words = split(line, ' ');
  if (words.size() == 5 && (words[0] == "read" || words[0] == "write")) {
    const auto version = parse_number<int64_t>(words[2]);
    const auto start = parse_number<int64_t>(words[3]);
    const auto end = parse_number<int64_t>(words[4]);
    if (version && start && end && *start <= *end) {
      return {words[0] == "read" ? Kind::read : Kind::write, std::string(words[1]), *version,
              *start, *end};
    }
  }
  throw corrupt("not a line of a history: \"{}\"", printable(line));
}

void find_unexplained_versions(const Calls& calls, std::vector<std::string>& found) {
  std::map<int64_t, const Call*> writes;
  for (const Call* call : calls) {
    if (call->kind == Kind::write && !writes.emplace(call->version, call).second) {
      found.push_back(fmt::format("[{}] repeats a version", format_call(*call)));
    }
  }
  for (const Call* call : calls) {
    if (call->version == 0) continue;
    const auto write = writes.find(call->version);
    if (write == writes.end() || write->second->start > call->end) {
      found.push_back(fmt::format("[{}] saw what nobody had written", format_call(*call)));
    }
  }
}

// With the order of the writes known, a history is linearizable exactly if every version is
// explained and no call has an older version than one that ended before it began.
void find_steps_back(const Calls& calls, Promise promise, std::vector<std::string>& found) {
  Calls by_start = calls;
  Calls by_end = calls;
  std::ranges::sort(by_start, {}, &Call::start);
  std::ranges::sort(by_end, {}, &Call::end);
  const Call* newest = nullptr;
  auto ended = by_end.begin();
  for (const Call* call : by_start) {
    for (; ended != by_end.end() && (*ended)->end < call->start; ++ended) {
      const bool binds = (*ended)->kind == Kind::write || promise == Promise::linearizability;
      if (binds && (newest == nullptr || (*ended)->version > newest->version)) newest = *ended;
    }
    if (newest != nullptr && call->version < newest->version) {
      found.push_back(
          fmt::format("[{}] began after [{}]", format_call(*call), format_call(*newest)));
    }
  }
}

}  // namespace

std::string format_call(const Call& call) {
  return fmt::format("{} {} {} {} {}", call.kind == Kind::read ? "read" : "write", call.key,
                     call.version, call.start, call.end);
}

std::vector<Call> parse(std::string_view lines) {
  std::vector<Call> calls;
  for (const std::string_view line : split(lines, '\n')) {
    if (!line.empty()) calls.push_back(parse_call(line));
  }
  return calls;
}

std::vector<std::string> violations(const std::vector<Call>& calls, Promise promise) {
  std::map<std::string_view, Calls> by_key;
  for (const Call& call : calls) by_key[call.key].push_back(&call);
  std::vector<std::string> found;
  for (const auto& [key, of_key] : by_key) {
    find_unexplained_versions(of_key, found);
    find_steps_back(of_key, promise, found);
  }
  return found;
}

}  // namespace lockstep::history
