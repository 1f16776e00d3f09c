#include "monitor/monitor.h"

#include "base/log.h"
#include "base/text.h"
#include "monitor/history.h"
#include "monitor/http/server.h"
#include "monitor/last_delete.h"
#include "monitor/metrics.h"
#include "monitor/page/page.h"
#include "monitor/status_json.h"
#include "monitor/watches.h"
#include "rules/rule_set.h"

namespace lockstep::monitor {
namespace {

Response readiness(const Snapshot& snapshot) {
  std::string lines;
  for (const std::string& problem : snapshot.problems()) lines += printable(problem) + "\n";
  return lines.empty() ? Response{200, "ready\n"} : Response{503, lines};
}

Response json_response(const Json& json) { return {200, json.dump() + "\n", "application/json"}; }

}  // namespace

class Monitor::Server {
 public:
  Server(const Address& address, Watched watched)
      : watched_(std::move(watched)),
        queue_(watched_.queue),
        maintenance_(watched_.redis, watched_.prefix),
        http_(address, [this](std::string_view path) { return answer(path); }),
        recorder_([this](const std::stop_token& stop) { keep_history(stop); }) {}

  daemon::DeleteRecord& deletes() { return deletes_; }

 private:
  [[nodiscard]] Snapshot snapshot() const {
    return {.version = LOCKSTEP_VERSION,
            .uptime = Clock::now() - started_,
            .is_worker = watched_.is_worker,
            .sync = watched_.daemon ? std::optional(watched_.daemon->snapshot()) : std::nullopt,
            .queue = queue_.latest(),
            .alerts = watched_.alerts.list(),
            .maintenance = maintenance_.latest(),
            .lookups = joins::lookup_totals(),
            .cascades = cascades::totals()};
  }

  [[nodiscard]] Response answer(std::string_view path) const {
    if (path == "/") return {200, std::string(status_page()), "text/html; charset=utf-8"};
    if (path == "/healthz") return {200, "alive\n"};
    if (path == "/readyz") return readiness(snapshot());
    if (path == "/status.json") return json_response(status_json(snapshot()));
    if (path == "/history.json") return json_response(history_.json());
    if (path == "/metrics") {
      return {200, metrics_text(snapshot()), "text/plain; version=0.0.4; charset=utf-8"};
    }
    if (const auto found = answer_last_delete(deletes_, path)) return json_response(*found);
    return {404, "not found; try /, /metrics, /healthz, /readyz or /status.json\n"};
  }

  void keep_history(const std::stop_token& stop) {
    do {
      history_.record(snapshot());
    } while (sleep_for(History::step, stop));
  }

  const Watched watched_;
  const TimePoint started_ = Clock::now();
  QueueWatch queue_;
  MaintenanceWatch maintenance_;
  History history_;
  daemon::DeleteRecord deletes_{started_};
  HttpServer http_;
  std::jthread recorder_;
};

Monitor::Monitor(const HttpOptions& options, Watched watched) {
  if (!options.listen) return;
  server_ = std::make_unique<Server>(*options.listen, std::move(watched));
  log::info("serving status and metrics at http://{}/", options.listen->text());
}

Monitor::~Monitor() = default;

daemon::DeleteRecord* Monitor::record() const { return server_ ? &server_->deletes() : nullptr; }

std::vector<RuleSummary> summarise(const rules::RuleSet& rules) {
  std::vector<RuleSummary> summaries;
  summaries.reserve(rules.size());
  for (const rules::RuleIndex rule : rules.all_rules()) {
    summaries.push_back({rules.spec(rule).table, rules.spec(rule).keys});
  }
  return summaries;
}

}  // namespace lockstep::monitor
