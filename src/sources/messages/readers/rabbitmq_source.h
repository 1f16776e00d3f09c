#pragma once

#include "sources/messages/readers/intake.h"

namespace lockstep::messages {

/// The messages of a RabbitMQ queue, as a source. `intake` must outlive it. Throws Error for a
/// wrong URL.
std::unique_ptr<change::Source> make_rabbitmq_source(const BrokerSourceOptions& options,
                                                     Intake& intake);

}  // namespace lockstep::messages
