#include "daemon/supervisor.h"

#include <optional>
#include <utility>

#include "base/backoff.h"
#include "base/log.h"
#include "lockstep/error.h"

namespace lockstep::daemon {

void Supervisor::reload(Make next) {
  const std::scoped_lock lock(mutex_);
  offered_ = std::move(next);
  current_.request_stop();
}

void Supervisor::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) run_once(stop);
}

void Supervisor::run_once(const std::stop_token& stop) {
  std::stop_source ended;
  Make reloaded;
  {
    const std::scoped_lock lock(mutex_);
    reloaded = std::exchange(offered_, nullptr);
    current_ = ended;
  }
  const std::stop_callback end_too(stop, [&] { ended.request_stop(); });
  if (reloaded) log::info("reloading the rules; other settings change only with a restart");

  std::unique_ptr<Service> service;
  std::optional<Error> failure;
  try {
    service = (reloaded ? reloaded : proven_)(ended.get_token());
    service->run(ended.get_token());
  } catch (const Error& error) {
    failure = error;
  }
  // Also without a failure it may not have: the next reload can cut the checks short.
  started_ = service && service->has_started();
  if (reloaded && started_) proven_ = reloaded;
  if (!failure) return;
  if (!reloaded || started_) throw Error(*failure);
  log::error("keeping the old rules: {}", failure->what());
}

void Supervisor::keep_running(const std::string& primary, Alerts& alerts,
                              const std::stop_token& stop) {
  Backoff backoff(1s, 30s);
  do {
    try {
      run(stop);
    } catch (const Error& error) {
      const std::scoped_lock lock(mutex_);
      if (std::exchange(problem_, error.what()) != error.what()) {
        log::error("the primary {} is not being followed: {}", primary, error.what());
      }
      alerts.raise(Alert::lag, primary, "it is not being followed: " + problem_);
      if (started_) backoff.reset();
    }
  } while (sleep_for(backoff.next(), stop));
}

std::string Supervisor::problem() const {
  const std::scoped_lock lock(mutex_);
  return problem_;
}

}  // namespace lockstep::daemon
