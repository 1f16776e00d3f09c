#pragma once

#include <string>
#include <vector>

#include "audit/audit.h"
#include "base/json.h"
#include "cli/command.h"
#include "cli/signals.h"
#include "config/config.h"
#include "values/warm.h"

// What the commands that go through many keys have in common.
namespace lockstep::cli {

Flag table_flag();
Flag rate_flag();

/// The rules of each --table, or all. Throws Error for a table that no rule follows.
std::vector<rules::RuleIndex> chosen_rules(const Invocation& invocation,
                                           const rules::RuleSet& rules);

/// Prints one key or field of a dry run.
void report_key(const Invocation& invocation, const rules::Key& key);

/// A bar on stderr if that is a terminal, and otherwise a line in the log now and then.
class ProgressBar {
 public:
  ~ProgressBar() { clear(); }

  void show(std::string_view step, uint64_t done, uint64_t total);
  void clear();

 private:
  TimePoint shown_at_ = Clock::now();
  bool drawn_ = false;
};

/// A report in both its forms.
struct Report {
  Json json;
  std::string text;
  bool is_clean = true;
};

/// One run of warm, audit or rebuild. TERM and INT stop it after the batch in hand.
class Job {
 public:
  /// Reads the config, and checks the rules against the database.
  explicit Job(const Invocation& invocation);

  [[nodiscard]] const values::Context& context() const { return context_; }
  [[nodiscard]] const std::vector<rules::RuleIndex>& rules() const { return rules_; }
  /// Those of the chosen rules that have a select.
  [[nodiscard]] const std::vector<const values::ValueRule*>& values() const { return values_; }
  [[nodiscard]] values::Pace pace();

  Report warm(const values::WarmOptions& options);
  Report audit(audit::AuditOptions options);

  /// Prints the report, and gives the exit status.
  Exit finish(const Report& report);

 private:
  const Invocation& invocation_;
  const config::Config config_;
  const Signals signals_;
  const values::Context context_;
  const std::vector<rules::RuleIndex> rules_;
  std::vector<const values::ValueRule*> values_;
  Pacer pacer_;
  ProgressBar progress_;
};

}  // namespace lockstep::cli
