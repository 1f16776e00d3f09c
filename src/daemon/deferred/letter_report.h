#pragma once

#include <string>

#include "base/json.h"
#include "queue/entry.h"

// A dead letter or a parked write, as `lockstep queue` shows it.
namespace lockstep::daemon {

Json letter_json(const queue::Entry& entry);

/// One or two lines.
std::string letter_text(const queue::Entry& entry);

}  // namespace lockstep::daemon
