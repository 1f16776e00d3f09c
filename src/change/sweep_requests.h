#pragma once

#include <span>
#include <string_view>

#include "change/source.h"

namespace lockstep::change {

/// Adds to the batch's one request of that cause, which keeps its first reason. Asking again for
/// the same allocates nothing.
void request_sweep(Batch& batch, rules::SweepCause cause, std::span<const rules::RuleIndex> rules,
                   std::string_view reason);

}  // namespace lockstep::change
