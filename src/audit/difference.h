#pragma once

#include "values/content.h"

namespace lockstep::audit {

/// Nothing if `cached` says what `wanted` does. JSON may differ in spacing and in the order of its
/// members, and unless `ordered` an array in that of its rows. An unset value means "not found".
std::optional<std::string> difference(values::Format format, bool ordered,
                                      const std::optional<values::Content>& cached,
                                      const std::optional<values::Content>& wanted);

}  // namespace lockstep::audit
