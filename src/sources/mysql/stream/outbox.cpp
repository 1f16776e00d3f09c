#include "sources/mysql/stream/outbox.h"

#include <utility>

#include "change/batch_builder.h"

namespace lockstep::stream {
namespace {

// A little less than the heartbeats' period, so that each of them brings a position.
constexpr Duration position_period = 180ms;

}  // namespace

void Outbox::admit(TimePoint when, const std::optional<binlog::Gtid>& gtid) {
  batch_.visible_at = std::max(batch_.visible_at, when);
  admitted_ = gtid;
}

void Outbox::sweep_now(rules::SweepCause cause, std::span<const rules::RuleIndex> rules,
                       std::string_view reason) {
  admit(Clock::now(), std::nullopt);
  change::request_sweep(batch(), cause, rules, reason);
}

void Outbox::hold() {
  if (!held_) held_ = {bookmark_.text(), batch_.committed_at};
}

void Outbox::flush() {
  if (has_work()) {
    hand_over(false);
  } else {
    tick();
  }
}

void Outbox::tick() {
  if (Clock::now() >= position_due_) hand_over(true);
}

void Outbox::hand_over(bool force_position) {
  const TimePoint now = Clock::now();
  if (force_position || now >= position_due_) {
    if (!bookmark_.server.empty()) batch_.position = bookmark_.text();
    if (held_) batch_.reached = std::exchange(batch_.position, held_->position);
    position_due_ = now + position_period;
  }
  if (replicas_ != nullptr && has_work()) {
    awaited_ = bookmark_.gtids;
    if (admitted_) awaited_.add(*admitted_);
    batch_.replicated_at = replicas_->watch(awaited_);
  }
  const auto committed_at = batch_.committed_at;
  if (held_) batch_.committed_at = held_->committed_at;
  sink_(batch_);
  batch_.committed_at = committed_at;
  batch_.reached.reset();
  batch_.keys.clear();
  batch_.sweeps.clear();
  batch_.position.reset();
  batch_.replicated_at.reset();
  batch_.rows = 0;
}

}  // namespace lockstep::stream
