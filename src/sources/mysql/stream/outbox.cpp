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
  if (!held_) held_ = {bookmark_.text(), builder_.batch().committed_at};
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
  if (force_position || builder_.wants_position(now)) {
    if (!bookmark_.server.empty()) batch.position = bookmark_.text();
    if (held_) batch.reached = std::exchange(batch.position, held_->position);
  }
  if (replicas_ != nullptr && has_work()) {
    awaited_ = bookmark_.gtids;
    if (admitted_) awaited_.add(*admitted_);
    batch.replicated_at = replicas_->watch(awaited_);
  }
  const auto committed_at = batch.committed_at;
  if (held_) batch.committed_at = held_->committed_at;
  builder_.hand_over(sink_, now);
  batch.committed_at = committed_at;
}

}  // namespace lockstep::stream
