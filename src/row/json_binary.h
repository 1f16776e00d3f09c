#pragma once

#include <span>
#include <string>
#include <string_view>

#include "row/json.h"

namespace lockstep::row {

/// append_json() for a document in MySQL's binary form. It reads only what lies on the path.
JsonResult append_binary_json(std::string_view document, std::span<const JsonPath::Step> steps,
                              std::string& out);

}  // namespace lockstep::row
