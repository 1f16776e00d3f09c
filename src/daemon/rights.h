#pragma once

#include "daemon/shard_link.h"
#include "rules/rule_set.h"

namespace lockstep::daemon {

/// Throws `invalid`, with the ACL to grant, if Redis would refuse what a lane needs to do for these
/// rules. It changes nothing. The link must have been located.
void check_rights(ShardLink& link, const rules::RuleSet& rules);

}  // namespace lockstep::daemon
