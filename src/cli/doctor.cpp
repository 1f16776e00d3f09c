#include "first_run/doctor/doctor.h"

#include "cli/command.h"

namespace lockstep::cli {
namespace {

Exit run_doctor(const Invocation& invocation) {
  const first_run::Findings findings =
      first_run::examine(invocation.load_config(),
                         invocation.number("--sample").value_or(first_run::default_sample_size));
  invocation.report(findings.json(), findings.text(stdout_takes_colour()));
  if (findings.met_an_outage()) return Exit::unreachable;
  return findings.count(first_run::Severity::problem) == 0 ? Exit::fine : Exit::problems;
}

const Registration doctor_command(
    {.name = "doctor",
     .summary = "Check the servers, the rules and the live keys, and say how to fix what is wrong",
     .example = "lockstep doctor --config lockstep.toml",
     .flags = {{.name = "--sample",
                .help = "How many keys to look at (20000)",
                .takes = Takes::number,
                .least = 1,
                .most = first_run::max_sample_size}},
     .reports = true,
     .run = run_doctor});

}  // namespace
}  // namespace lockstep::cli
