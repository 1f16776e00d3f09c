#include "lab/demo.h"

#include "base/log.h"
#include "cli/command.h"
#include "cli/signals.h"

namespace lockstep::cli {
namespace {

Exit show_demo(const Invocation& /*invocation*/) {
  const Signals signals(60s);
  log::info("starting a throwaway MariaDB and Redis");
  lab::run_demo(signals.stop());
  return Exit::fine;
}

const Registration demo(
    {.name = "demo",
     .summary = "Watch a row's key and a join's vanish, on a throwaway MariaDB and Redis",
     .example = "lockstep demo",
     .reads_config = false,
     .run = show_demo});

}  // namespace
}  // namespace lockstep::cli
