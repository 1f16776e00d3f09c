#pragma once

#include <span>
#include <string>
#include <string_view>

#include "sources/mysql/binlog/json.h"

namespace lockstep::binlog {

/// append_json() for a document in MySQL's binary form. It reads only what lies on the path.
JsonResult append_binary_json(std::string_view document, std::span<const JsonPath::Step> steps,
                              std::string& out);

}  // namespace lockstep::binlog
