#pragma once

#include "sources/messages/formats/dialect.h"

namespace lockstep::messages {

/// The field's schema says how the value is encoded. Without one, the column's type and Debezium's
/// default settings do, and without that too only the value's looks.
Reading read_debezium_value(JsonNode value, const Field& field);

}  // namespace lockstep::messages
