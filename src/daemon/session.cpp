#include "daemon/session.h"

#include <algorithm>

#include "base/errors.h"
#include "base/log.h"
#include "daemon/rights.h"
#include "lane/shares.h"

namespace lockstep::daemon {
namespace {

using rules::SweepCause;

constexpr Duration tick_interval = 1s;
constexpr size_t most_keys_a_step = 4096;

// The old owner's lane needs a tick or two to notice that a slot has left.
constexpr Duration handover_patience = 4s;

// At exit, second deletes that are due later than this are left to the next run's replay.
constexpr Duration longest_exit_wait = 2s;

}  // namespace

Session::Session(Lane& lane, redis::Connection connection)
    : lane_(lane),
      context_(lane.host().context),
      link_(std::move(connection), context_.parts.options.state_prefix(),
            context_.parts.redis.database),
      eraser_(context_, link_),
      sweeper_(context_, lane.name(), link_, eraser_),
      schedule_(context_.parts.options.second_delete) {}

void Session::begin(bool is_first) {
  const redis::NodeState node = link_.locate();
  if (is_first) check_rights(link_, context_.parts.rules);
  const bool from_now = is_first && lane_.host().from_now;
  const change::Position present = from_now ? lane_.host().start : lane_.host().latest();
  const std::optional<lane::Checkpoint> checkpoint = load(present);
  if (checkpoint) stored_ = *checkpoint;
  observe(node);

  if (checkpoint) {
    lane::SweepPlan plan = checkpoint->sweeps;
    if (plan.pass && checkpoint->replid != link_.replid()) plan.pass->cursor = "0";
    sweeper_.restore(std::move(plan));
    replay_from(checkpoint->position);
    ledger_.vouch(checkpoint->slots);
    if (!from_now) sweep_new_templates(*checkpoint);
    if (!context_.parts.source.rewinds() && checkpoint->replid != link_.replid()) {
      sweep(SweepCause::failover,
            "Redis has failed over or restarted, and the source cannot rewind", context_.templates);
    }
  } else {
    replay_from(present);
    // A master that joins a running cluster waits for its slots' checkpoints instead.
    if (is_first || !link_.is_cluster()) {
      if (!from_now) sweep(SweepCause::start, "it has no checkpoint", context_.templates);
      ledger_.vouch(node.owned);
    }
  }
  tick(Clock::now());
}

std::optional<lane::Checkpoint> Session::load(const change::Position& otherwise) {
  std::vector<std::optional<lane::Checkpoint>> found;
  found.reserve(context_.parts.shares.size());
  for (const std::string& share : context_.parts.shares) found.push_back(load_share(share));
  return lane::join_checkpoints(found, otherwise);
}

std::optional<lane::Checkpoint> Session::load_share(const std::string& share) {
  const std::optional<std::string> text = link_.read_checkpoint(share);
  if (!text) return std::nullopt;
  try {
    return lane::decode_checkpoint(*text);
  } catch (const Error& error) {
    log::warn("shard {}: {} is unreadable: {}", lane_.name(), link_.checkpoint_key(share),
              error.what());
    return std::nullopt;
  }
}

void Session::replay_from(change::Position position) {
  const lane::StreamId replay = lane_.inbox()->expect_replay();
  safe_position_ = position;
  replay_reached_ = Clock::now();
  schedule_.rewind(position, replay);
  lane_.host().replayer.request({lane_.inbox(), replay, std::move(position)});
}

// It goes through the schedule like a source's, and so is made again after the second delete's
// delay. It is owed at once as well, since the checkpoint may be saved before that.
void Session::sweep(SweepCause cause, std::string reason, const lane::Templates& templates) {
  change::SweepRequest request{cause, {}, std::move(reason)};
  for (const rules::Pattern& pattern : context_.parts.rules.patterns()) {
    if (templates.contains(pattern.fingerprint) &&
        (request.rules.empty() || request.rules.back() != pattern.rule)) {
      request.rules.push_back(pattern.rule);
    }
  }
  if (request.rules.empty()) return;
  const bool is_final = context_.parts.options.second_delete == Duration::zero();
  sweeper_.request(request, is_final, false);
  if (!is_final) schedule_.repeat_later(std::move(request), Clock::now());
}

void Session::sweep_new_templates(const lane::Checkpoint& checkpoint) {
  lane::Templates added;
  std::ranges::set_difference(context_.templates, checkpoint.templates,
                              std::inserter(added, added.end()));
  sweep(SweepCause::start,
        checkpoint.templates.empty() ? "a partition has no checkpoint"
                                     : "a template is new since the checkpoint",
        added);
}

void Session::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    TimePoint now = Clock::now();
    delete_next(now);
    sweeper_.work(now);
    if (now >= next_tick_) tick(now);
    publish(now);

    now = Clock::now();
    const TimePoint deletes_due = std::max(schedule_.next_due(now), eraser_.free_at());
    const TimePoint wake = std::min({next_tick_, deletes_due, sweeper_.next_due()});
    const Inbox::State state =
        lane_.inbox()->wait(finishing_ && schedule_.empty() ? now : wake, schedule_);
    if (state == Inbox::State::closed) throw unavailable("it answered too slowly to keep up");
    if (state != Inbox::State::finishing) continue;
    if (!finishing_) finishing_ = now + longest_exit_wait;
    if (schedule_.empty() || schedule_.next_due(now) > *finishing_) {
      tick(Clock::now());
      return;
    }
  }
}

void Session::delete_next(TimePoint now) {
  if (now < eraser_.free_at()) return;
  const auto step = schedule_.next(now, context_.deletes.step(most_keys_a_step));
  if (!step) return;
  const lane::Job& job = *step->job;

  keys_.clear();
  for (size_t i = step->begin; i < step->end; ++i) keys_.push_back(job.batch.keys[i]);
  eraser_.erase(keys_);
  if (!keys_.empty() && context_.parts.on_deleted) context_.parts.on_deleted(keys_);
  if (step->begin == 0) {
    for (const change::SweepRequest& request : job.batch.sweeps) {
      sweeper_.request(request, step->is_final, step->is_second);
    }
    if (!step->is_second) note_progress(job);
  }
  schedule_.done(*step);
}

void Session::note_progress(const lane::Job& job) {
  const TimePoint now = Clock::now();
  if (job.stream != lane::live_stream) {
    const auto& committed_at = job.batch.committed_at;
    if (committed_at) replay_reached_ = now - (WallClock::now() - *committed_at);
  } else if (!job.batch.keys.empty()) {
    const Duration latency = now - job.first_visible_at;
    const auto bucket = std::ranges::lower_bound(latency_bounds, latency) - latency_bounds.begin();
    context_.count([&](Totals& totals) {
      ++totals.latency_counts.at(static_cast<size_t>(bucket));
      totals.latency_sum += latency;
    });
  }
}

void Session::tick(TimePoint now) {
  next_tick_ = now + tick_interval;
  if (eraser_.settle(now)) safe_position_ = schedule_.position();
  if (eraser_.wants_replay(now)) replay_from(safe_position_);
  if (link_.is_cluster()) {
    observe(link_.locate());
    claim_slots(now);
  }
  std::map<std::string_view, size_t> obeyed;
  for (const std::string& share : context_.parts.shares) obeyed[share] = obey_orders(share);
  save();
  for (const auto& [share, orders] : obeyed) {
    if (orders > 0) link_.pop_orders(orders, share);
  }
}

void Session::observe(const redis::NodeState& node) {
  // Slots that have just left stay ours for a tick, by redirects, until their new lane has looked.
  lane_.inbox()->listen(node.owned | node.importing | ledger_.owned());
  for (lane::Checkpoint& handover : ledger_.observe(node, stored_)) {
    stored_.slots &= ~handover.slots;
    lane_.host().handovers.post(std::move(handover));
  }
}

void Session::claim_slots(TimePoint now) {
  const change::Source& source = context_.parts.source;
  for (const lane::Checkpoint& handover : lane_.host().handovers.take(ledger_.owned())) {
    const bool theirs_is_older = source.covers(handover.position, safe_position_);
    if (!theirs_is_older && !source.covers(safe_position_, handover.position)) continue;
    replay_from(theirs_is_older ? handover.position : safe_position_);
    sweeper_.owe(handover.sweeps.unfinished(), true);
    sweep_new_templates(handover);
    ledger_.vouch(handover.slots);
  }

  const redis::SlotSet unvouched = ledger_.unvouched();
  if ((unvouched & overdue_).none()) {
    overdue_ = unvouched;
    overdue_at_ = now + handover_patience;
  } else if (now >= overdue_at_) {
    sweep(SweepCause::start, "it has slots that no checkpoint covers", context_.templates);
    ledger_.vouch(unvouched);
  }
}

size_t Session::obey_orders(const std::string& share) {
  const std::vector<std::string> orders = link_.peek_orders(share);
  for (const std::string& text : orders) {
    try {
      obey(lane::decode_sweep_order(text));
    } catch (const Error& error) {
      log::warn("shard {}: ignoring an order of `lockstep sweep`: {}", lane_.name(), error.what());
    }
  }
  return orders.size();
}

void Session::obey(const lane::SweepOrder& order) {
  using enum lane::SweepOrder::Action;
  if (order.action == start) {
    if (!std::ranges::includes(context_.templates, order.templates)) {
      log::warn("`lockstep sweep start` named templates that this daemon lacks: reload its config");
    }
    sweep(SweepCause::manual, "asked for by `lockstep sweep start`", order.templates);
  } else if (order.action == cancel) {
    sweeper_.cancel();
    schedule_.cancel_sweeps();
  } else {
    sweeper_.set_paused(order.action == pause);
    log::info("shard {}: sweeps {}", lane_.name(), order.action == pause ? "paused" : "resumed");
  }
}

void Session::save() {
  lane::Checkpoint checkpoint{.position = safe_position_,
                              .templates = context_.templates,
                              .slots = ledger_.settled(),
                              .sweeps = sweeper_.plan(),
                              .replid = link_.replid()};
  checkpoint.sweeps.request(sweeper_.awaited(), true);
  const std::vector<std::string>& shares = context_.parts.shares;
  const std::vector<lane::Checkpoint> pieces = lane::split_checkpoint(checkpoint, shares.size());
  bool saved = true;
  for (size_t i = 0; saved && i < shares.size(); ++i) {
    saved = link_.write_checkpoint(encode(pieces[i]), shares[i]);
  }
  if (saved) stored_ = std::move(checkpoint);
  failed_saves_ = saved ? 0 : failed_saves_ + 1;
  if (failed_saves_ == 3) {
    log::warn(
        "shard {} has no memory for the checkpoint; deletes go on, and a restart replays more",
        lane_.name());
  }
}

void Session::publish(TimePoint now) {
  const lane::Job* oldest = schedule_.oldest();
  std::optional<TimePoint> behind_since;
  if (schedule_.replaying()) {
    behind_since = replay_reached_;
  } else if (oldest != nullptr && oldest->has_work()) {
    behind_since = oldest->first_visible_at;
  }
  lane_.publish([&](ShardStatus& status) {
    status.up = true;
    status.problem.clear();
    status.replaying = schedule_.replaying();
    status.sweeping = !sweeper_.plan().idle() || !sweeper_.awaited().empty();
    status.sweep_paused = sweeper_.plan().paused;
    status.lag = behind_since ? std::max(now - *behind_since, Duration::zero()) : Duration::zero();
    status.position = stored_.position;
  });
}

}  // namespace lockstep::daemon
