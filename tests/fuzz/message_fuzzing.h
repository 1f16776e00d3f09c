#pragma once

#include <cstdint>
#include <cstdlib>

#include "base/log.h"
#include "lockstep/error.h"
#include "sources/messages/formats/reader.h"
#include "sources/messages/formats/splitter.h"

namespace lockstep::messages {

/// The input is a file of messages. Each must be refused as corrupt or be read, and a row of the
/// rule's table must never pass with neither a key nor a sweep.
inline int fuzz_messages(Format format, const uint8_t* data, size_t size) {
  log::set_level(log::Level::error);
  const std::vector<std::string> keys{
      "n:${n|null('-')}", "d:${d}",     "t:${t}", "m:${t|date('%Y')}",
      "b:${b|uuid}",      "x:${x|hex}", "e:${e}", "j:${j|json('$.a[0]')}"};
  static const rules::RuleSet rules({.rules = {{"shop.u", keys}, {"shop.u", keys}}});
  static const Reader reader(
      format, rules,
      {.types = {{1,
                  {"n bigint zerofill", "d decimal(20,4)", "t timestamp(3)", "b binary(16)",
                   "x bit(12)", "e set('a','b')", "j json"}}},
       .time_zone = "Europe/Berlin"});
  Splitter splitter([](std::string_view message, size_t /*line*/) {
    try {
      rules::KeyBatch batch;
      const Outcome outcome = reader.read(message, batch);
      if (outcome.rows > 0 && batch.empty() && outcome.sweeps.empty()) std::abort();
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::corrupt) std::abort();
    }
  });
  splitter.feed({reinterpret_cast<const char*>(data), size});
  splitter.finish();
  return 0;
}

}  // namespace lockstep::messages
