#pragma once

#include "query/sql_tokens.h"

namespace lockstep::mysql {

using query::SqlTokens;
using query::TableName;

}  // namespace lockstep::mysql
