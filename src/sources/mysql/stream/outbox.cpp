#include "sources/mysql/stream/outbox.h"

#include <utility>

namespace lockstep::stream {

void Outbox::admit(TimePoint when, const std::optional<binlog::Gtid>& gtid) {
  TimePoint& visible_at = builder_.batch().visible_at;
  visible_at = std::max(visible_at, when);
  admitted_ = gtid;
}

void Outbox::sweep_now(rules::SweepCause cause, std::span<const rules::RuleIndex> rules,
                       std::string_view reason) {
  admit(Clock::now(), std::nullopt);
  change::request_sweep(batch(), cause, rules, reason);
}

void Outbox::hold() {
  if (!held_) held_ = place();
}

Outbox::Held Outbox::place() {
  if (held_) return *held_;
  return {bookmark_.text(), builder_.batch().committed_at, ++places_};
}

void Outbox::hold_for_cascade(const Held* oldest) {
  held_for_cascade_ = oldest == nullptr ? std::nullopt : std::optional(*oldest);
}

void Outbox::flush() {
  if (has_work()) {
    hand_over(false);
  } else {
    tick();
  }
}

void Outbox::tick() {
  if (builder_.wants_position(Clock::now())) hand_over(true);
}

void Outbox::hand_over(bool force_position) {
  const TimePoint now = Clock::now();
  change::Batch& batch = builder_.batch();
  const bool cascade_is_older =
      held_for_cascade_ && (!held_ || held_for_cascade_->number < held_->number);
  const std::optional<Held>& held = cascade_is_older ? held_for_cascade_ : held_;
  if (force_position || builder_.wants_position(now)) {
    if (!bookmark_.server.empty()) batch.position = bookmark_.text();
    if (held) batch.reached = std::exchange(batch.position, held->position);
  }
  if (replicas_ != nullptr && has_work()) {
    awaited_ = bookmark_.gtids;
    if (admitted_) awaited_.add(*admitted_);
    batch.replicated_at = replicas_->watch(awaited_);
  }
  const auto committed_at = batch.committed_at;
  if (held) batch.committed_at = held->committed_at;
  builder_.hand_over(sink_, now);
  batch.committed_at = committed_at;
}

}  // namespace lockstep::stream
