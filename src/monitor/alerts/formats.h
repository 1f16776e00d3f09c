#pragma once

#include <span>
#include <string>

#include "monitor/alerts/book.h"
#include "monitor/alerts/options.h"

namespace lockstep::monitor {

/// One line for people.
std::string describe(const Notice& notice);

/// The JSON that tells a webhook of `notices`, which arose on `host`.
std::string webhook_body(AlertFormat format, std::span<const Notice> notices,
                         const std::string& host);

/// Throws if `answer` is a refusal that came with a status of success.
void check_answer(AlertFormat format, std::string_view answer);

}  // namespace lockstep::monitor
