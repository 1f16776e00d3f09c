#include "daemon/lane_driver.h"

#include "base/backoff.h"
#include "base/errors.h"
#include "base/log.h"
#include "daemon/shards.h"
#include "redis/erase.h"
#include "redis/topology.h"

namespace lockstep::daemon {
namespace {

namespace action = lane::action;
namespace event = lane::event;

// A shard that fails sooner after a reconnect never recovered, and its replays must not come fast.
constexpr Duration steady_after = 5s;

// The key's new shard may be dead, and must not hold up this one.
constexpr Duration redirect_patience = 250ms;

constexpr Duration publish_period = 50ms;

}  // namespace

LaneDriver::LaneDriver(std::shared_ptr<LaneHost> host, redis::Shard shard, bool is_first)
    : host_(std::move(host)),
      context_(host_->context),
      shard_(std::move(shard)),
      lane_(context_.settings, shard_.name,
            {.is_first = is_first, .from_now = is_first ? host_->from_now : std::nullopt}),
      checks_rights_(is_first),
      status_{.name = shard_.name, .problem = "connecting"} {}

void LaneDriver::start() {
  if (thread_.joinable()) return;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

LaneDriver::~LaneDriver() {
  thread_.request_stop();
  inbox_->close();
  thread_ = {};
  context_.retrier.forget(*inbox_);
  context_.parts.alerts.clear(Alert::shard_down, shard_.name);
}

void LaneDriver::finish(TimePoint deadline) {
  finishing_ = true;
  inbox_->finish(deadline);
  if (!status().up) thread_.request_stop();
}

void LaneDriver::await_end(TimePoint deadline) {
  std::unique_lock lock(mutex_);
  ended_changed_.wait_until(lock, deadline, [&] { return ended_; });
}

ShardStatus LaneDriver::status() const {
  const std::scoped_lock lock(mutex_);
  ShardStatus status = status_;
  if (behind_since_) status.lag = std::max(Clock::now() - *behind_since_, Duration::zero());
  return status;
}

void LaneDriver::run(const std::stop_token& stop) {
  stop_ = stop;
  Backoff backoff(20ms, 1s);
  do {
    const TimePoint began = Clock::now();
    try {
      connect();
      serve();
    } catch (const Error& error) {
      if (stop.stop_requested()) break;
      disconnect(error);
      if (finishing_) break;
      if (status().up && Clock::now() - began > steady_after) {
        backoff.reset();
        failures_ = 0;
      }
      if (error.kind() == Error::Kind::invalid && !context_.has_started) {
        host_->fail(error);
        break;
      }
      report_failure(error);
    }
  } while (!finishing_ && sleep_for(backoff.next(), stop));
  inbox_->close();
  const std::scoped_lock lock(mutex_);
  ended_ = true;
  ended_changed_.notify_all();
}

// The inbox opens before the lane asks for its replay, so whatever misses it is in that replay.
void LaneDriver::connect() {
  const DaemonParts& parts = context_.parts;
  ShardLink& link = link_.emplace(context_.client.topology().connect(master(), stop_),
                                  parts.options.state_prefix(), parts.redis.database);
  event::Connected connected{.replid = link.replid(),
                             .is_cluster = link.is_cluster(),
                             .was_promoted = link.was_promoted(),
                             .node = link.locate()};
  if (!connected.node.is_master) throw unavailable("it has become a replica");
  if (checks_rights_) check_rights(link, parts.rules);
  checks_rights_ = false;
  connected.checkpoints = link.read_checkpoints(parts.shares);
  connected.has_evicted = !connected.checkpoints.front() && link.has_evicted();
  if (!context_.settings.source_rewinds) connected.run = link.read_run();
  connected.live = host_->latest();
  inbox_->open(connected.node.owned | connected.node.importing);
  lane_.on(std::move(connected), Clock::now());
}

void LaneDriver::serve() {
  while (!stopped_ && !stop_.stop_requested()) {
    const TimePoint now = Clock::now();
    if (now >= next_publish_) publish(now);
    lane::Action next = lane_.next(now);
    const bool has_waited = std::holds_alternative<action::Wait>(next);
    std::visit([this](auto& content) { this->perform(std::move(content)); }, next);
    if (!has_waited) receive(TimePoint::min());
  }
}

void LaneDriver::receive(TimePoint deadline) {
  events_.clear();
  const auto wants = [this](lane::StreamId stream) { return lane_.wants(stream); };
  if (!inbox_->wait(deadline, wants, events_)) {
    throw unavailable("it answered too slowly to keep up");
  }
  if (events_.empty()) return;
  const TimePoint now = Clock::now();
  for (lane::Event& event : events_) lane_.on(std::move(event), now);
}

// Without a connection the lane has only last words: its handovers, and keys for the queue.
void LaneDriver::disconnect(const Error& error) {
  inbox_->close();
  link_.reset();
  listener_.reset();
  lane_.on(event::Lost{error.what()}, Clock::now());
  for (bool is_last = false; !is_last;) {
    lane::Action next = lane_.next(Clock::now());
    is_last =
        std::holds_alternative<action::Wait>(next) || std::holds_alternative<action::Stop>(next);
    if (!is_last) std::visit([this](auto& content) { this->perform(std::move(content)); }, next);
  }
  context_.retrier.forget(*inbox_);
}

void LaneDriver::report_failure(const Error& error) {
  context_.client.topology().request_refresh();
  std::unique_lock lock(mutex_);
  const bool is_news = std::exchange(status_.problem, error.what()) != error.what();
  status_.up = false;
  if (!behind_since_) behind_since_ = Clock::now();
  lock.unlock();
  if (is_news)
    log::warn("shard {} is down, and will be tried again: {}", shard_.name, error.what());
  // One failure is a cut connection or a failover, which the next connection mends.
  if (++failures_ > 1) context_.parts.alerts.raise(Alert::shard_down, shard_.name, error.what());
}

void LaneDriver::publish(TimePoint now) {
  lane::LaneStatus latest = lane_.status();
  if (!latest.up) return;
  next_publish_ = now + publish_period;
  std::unique_lock lock(mutex_);
  const bool was_up = status_.up;
  status_ = {.name = shard_.name,
             .up = true,
             .replaying = latest.replaying,
             .sweeping = latest.sweeping,
             .sweep_paused = latest.sweep_paused,
             .position = std::move(latest.position),
             .index = latest.index,
             .sweep_progress = latest.sweep_progress};
  behind_since_ = latest.behind_since;
  lock.unlock();
  if (was_up) return;
  if (failures_ > 0) log::info("shard {} is back; replaying from its checkpoint", shard_.name);
  context_.parts.alerts.clear(Alert::shard_down, shard_.name);
}

void LaneDriver::perform(const action::Erase& erase) {
  const ShardLink::Erased erased = link_->erase(erase.keys);
  event::Erased outcome = erased.refused.empty() ? event::Erased() : redirect(erased.refused);
  const TimePoint now = Clock::now();
  context_.count([&](Totals& totals) {
    totals.deletes += erase.keys.size();
    totals.removed += erased.removed;
    if (erase.is_sweep) totals.swept += erase.keys.size();
    for (const rules::Key& key : erase.keys) ++totals.deletes_by_rule[key.rule];
    if (erase.fresh_since) totals.add_latency(now - *erase.fresh_since);
  });
  if (context_.parts.on_deleted) context_.parts.on_deleted(erase.keys);
  if (context_.parts.record != nullptr) record(erase, outcome.refused, now);
  lane_.on(std::move(outcome), now);
}

void LaneDriver::record(const action::Erase& erase, std::span<const rules::Key> refused,
                        TimePoint now) {
  DeleteRecord& record = *context_.parts.record;
  if (refused.empty() && !erase.is_sweep) return record.on_deleted(erase.keys, now);
  for (const rules::Key& key : erase.keys) {
    if (!refused.empty() && refused.front() == key) {  // They are in the same order.
      refused = refused.subspan(1);
    } else if (erase.is_sweep) {
      record.on_swept(key, sweep_reasons_[key.rule], now);
    } else {
      record.on_deleted({&key, 1}, now);
    }
  }
}

event::Erased LaneDriver::redirect(std::span<const rules::Key> keys) {
  const auto failures = redis::erase(context_.client, keys, Clock::now() + redirect_patience);
  event::Erased outcome;
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::optional<Error>& failure = failures[i];
    if (!failure) continue;
    outcome.refused.push_back(keys[i]);
    outcome.cause = failure->what();
  }
  return outcome;
}

void LaneDriver::perform(const lane::ScanRequest& request) {
  lane::ScanPage page = link_->scan(request);
  lane_.on(std::move(page), Clock::now());
}

// The listener's failures cost only the index, and deletes go on.
void LaneDriver::perform(const action::Track& track) {
  event::Heard heard;
  try {
    listener_.emplace(context_.client.topology().connect(master(), stop_), link_->replid());
  } catch (const Error& error) {
    heard = {.failure = error.what(), .is_refused = error.kind() == Error::Kind::invalid};
  }
  if (!heard.failure) {
    heard.failure = link_->track(listener_->id(), track.prefixes);
    heard.is_refused = true;
  }
  if (heard.failure && heard.is_refused) {
    heard.failure = fmt::format("Redis refuses to track them ({}); if by its ACL, grant {}",
                                *heard.failure, redis::KeyListener::grants);
  }
  lane_.on(std::move(heard), Clock::now());
}

void LaneDriver::perform(action::Hear hear) {
  event::Heard heard;
  try {
    heard.flushed = listener_->read(hear.is_complete, heard.names);
  } catch (const Error& error) {
    heard.failure = error.what();
  }
  lane_.on(std::move(heard), Clock::now());
}

void LaneDriver::perform(action::Probe probe) {
  event::Probed probed{link_->find_absent(*probe.keys)};
  lane_.on(std::move(probed), Clock::now());
}

void LaneDriver::perform(action::Untrack /*untrack*/) {
  listener_.reset();
  link_->untrack();
}

void LaneDriver::perform(action::Locate /*locate*/) {
  event::Located located{link_->locate(), link_->read_replid()};
  lane_.on(std::move(located), Clock::now());
}

void LaneDriver::perform(const action::TakeHandovers& take) {
  const std::scoped_lock lock(host_->handovers_mutex);
  lane_.on(event::HandedOver{host_->handovers.take(take.slots)}, Clock::now());
}

void LaneDriver::perform(action::HandOver hand) {
  const std::scoped_lock lock(host_->handovers_mutex);
  host_->handovers.post(std::move(hand.checkpoint));
}

void LaneDriver::perform(action::ReadOrders /*read*/) {
  link_->adopt_unnumbered_orders(context_.parts.shares);
  event::Orders orders{link_->read_orders(context_.parts.shares)};
  lane_.on(std::move(orders), Clock::now());
}

void LaneDriver::perform(const action::Save& save) {
  const ShardLink::Saved saved = link_->write_checkpoints(context_.parts.shares, save.checkpoints);
  const TimePoint now = Clock::now();
  if (saved == ShardLink::Saved::in_full_memory) {
    throttle_.warn("shard {} has no memory for the checkpoint, which takes the last one's place",
                   shard_.name);
  }
  lane_.on(event::Saved{saved != ShardLink::Saved::no}, now);
  publish(now);
}

void LaneDriver::perform(const action::Listen& listen) { inbox_->listen(listen.slots); }

void LaneDriver::perform(lane::Replay replay) {
  inbox_->expect(replay);
  host_->replayer.request({inbox_, std::move(replay)});
}

void LaneDriver::perform(action::Enqueue enqueue) {
  context_.retrier.add(std::move(enqueue), inbox_);
}

void LaneDriver::perform(action::Compare compare) {
  context_.parts.compare(std::move(compare.keys),
                         [inbox = inbox_, id = compare.id](std::vector<bool> is_right) {
                           inbox->post(event::Compared{id, std::move(is_right)});
                         });
}

void LaneDriver::perform(const action::Announce& sweep) {
  for (const rules::RuleIndex rule : sweep.rules) sweep_reasons_[rule] = sweep.reason;
  context_.count([&](Totals& all) { ++all.sweeps_by_cause.at(static_cast<size_t>(sweep.cause)); });
  if (sweep.cause == rules::SweepCause::start || sweep.cause == rules::SweepCause::manual) return;
  publish(Clock::now());  // The alert is cleared once no shard's status shows a sweep.
  context_.parts.alerts.raise(Alert::forced_sweep, context_.parts.options.primary, sweep.reason);
}

void LaneDriver::perform(const action::Say& say) {
  log::write(say.level, "{}", fmt::make_format_args(say.text));
}

// A status that shows work must not outlive that work by a whole wait.
void LaneDriver::perform(action::Wait wait) {
  receive(behind_since_ && status_.up ? std::min(wait.until, next_publish_) : wait.until);
}

void LaneDriver::perform(const action::Disconnect& disconnect) {
  throw unavailable("{}", disconnect.cause);
}

void LaneDriver::perform(action::Stop /*stop*/) { stopped_ = true; }

}  // namespace lockstep::daemon
