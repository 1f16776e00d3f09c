#include <cstdint>
#include <cstdlib>
#include <set>

#include "lockstep/error.h"
#include "rules/rule_set.h"
#include "sources/messages/formats/change_format.h"

// The input is a message of lockstep's own format. It must be refused with an Error, or give work
// that names only rules that exist, spares protected keys, and can be published again.
namespace lockstep::messages {
namespace {

using Names = std::set<std::pair<std::string_view, std::optional<std::string_view>>>;

Names names_in(const change::Batch& batch, const rules::RuleSet& rules) {
  Names names;
  for (size_t i = 0; i < batch.keys.size(); ++i) {
    const rules::Key key = batch.keys[i];
    if (key.rule >= rules.size() || rules.is_protected(key.name)) std::abort();
    names.emplace(key.name, key.field);
  }
  return names;
}

void check(std::string_view message) {
  static const rules::RuleSet rules({.rules = {{.table = "shop.u", .keys = {"u:${id}"}},
                                               {.table = "shop.c", .keys = {"c"}, .database = 3}},
                                     .protect = {"s:*"}});
  static const std::unique_ptr<MessageReader> reader = make_change_reader(rules);
  change::Batch batch;
  try {
    reader->read(message, batch);
  } catch (const Error&) {
    return;
  }
  change::Batch again;
  write_changes(batch, rules, [&](std::string_view written) { reader->read(written, again); });
  if (names_in(batch, rules) != names_in(again, rules)) std::abort();
  if (batch.sweeps.size() != again.sweeps.size()) std::abort();
}

}  // namespace
}  // namespace lockstep::messages

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  lockstep::messages::check({reinterpret_cast<const char*>(data), size});
  return 0;
}
