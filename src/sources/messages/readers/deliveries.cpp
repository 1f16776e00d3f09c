#include "sources/messages/readers/deliveries.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "change/batch_builder.h"

namespace lockstep::messages {

using rules::SweepCause;

void Deliveries::start_run(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  prefix_ = fmt::format("rabbitmq/1 {} ", name);
  taken_ = finished_ = acknowledged_ = before_connection_ = bytes_ = 0;
  pieces_.clear();
  forgotten_ = {};
}

void Deliveries::start_connection() {
  const std::scoped_lock lock(mutex_);
  before_connection_ = acknowledged_ = taken_;
}

bool Deliveries::add(const change::Batch& batch, uint64_t tag) {
  const std::scoped_lock lock(mutex_);
  if (before_connection_ + tag == taken_) return true;
  taken_ = before_connection_ + tag;
  if (pieces_.empty() || !last_is_open_) pieces_.emplace_back();
  Piece& piece = pieces_.back();
  piece.end = taken_;
  for (size_t i = 0; i < batch.keys.size(); ++i) piece.batch.keys.add(batch.keys[i]);
  for (const change::SweepRequest& sweep : batch.sweeps) {
    change::request_sweep(piece.batch, sweep.cause, sweep.rules, sweep.reason);
  }
  piece.batch.visible_at = batch.visible_at;
  piece.batch.committed_at = batch.committed_at;
  last_is_open_ = piece.batch.keys.size() < change::BatchBuilder::max_keys &&
                  piece.batch.keys.bytes() < change::BatchBuilder::max_bytes;

  bytes_ -= piece.bytes;
  piece.bytes = sizeof(Piece) + piece.batch.keys.bytes();
  for (const change::SweepRequest& sweep : piece.batch.sweeps) {
    piece.bytes += sweep.reason.size() + sweep.rules.size() * sizeof(rules::RuleIndex);
  }
  bytes_ += piece.bytes;
  const bool fits = bytes_ <= most_bytes_;
  while (bytes_ > most_bytes_) forget_oldest();
  return fits;
}

void Deliveries::forget_oldest() {
  const Piece& oldest = pieces_.front();
  const auto sweep = [&](std::span<const rules::RuleIndex> swept) {
    change::request_sweep(forgotten_.batch, SweepCause::purged, swept,
                          "more keys from RabbitMQ were unfinished than the worker can keep");
  };
  for (size_t i = 0; i < oldest.batch.keys.size(); ++i) {
    const rules::RuleIndex rule = oldest.batch.keys[i].rule;
    sweep({&rule, 1});
  }
  for (const change::SweepRequest& request : oldest.batch.sweeps) sweep(request.rules);
  forgotten_.end = oldest.end;
  forgotten_.batch.visible_at = oldest.batch.visible_at;
  drop_oldest();
}

void Deliveries::drop_oldest() {
  bytes_ -= pieces_.front().bytes;
  pieces_.pop_front();
}

// A piece ends at each position, so that a reread brings nothing that was not asked for.
change::Position Deliveries::mark() {
  const std::scoped_lock lock(mutex_);
  last_is_open_ = false;
  return prefix_ + std::to_string(taken_);
}

void Deliveries::finish(std::span<const change::Position> checkpoints) {
  const std::scoped_lock lock(mutex_);
  uint64_t oldest = checkpoints.empty() ? 0 : taken_;
  for (const change::Position& one : checkpoints) oldest = std::min(oldest, count_in(one));
  finished_ = std::max(finished_, oldest);
  if (forgotten_.end <= finished_) forgotten_ = {};
  while (!pieces_.empty() && pieces_.front().end <= finished_) drop_oldest();
}

std::optional<uint64_t> Deliveries::take_acknowledgement() {
  const std::scoped_lock lock(mutex_);
  if (finished_ <= acknowledged_) return std::nullopt;
  acknowledged_ = finished_;
  return finished_ - before_connection_;
}

uint64_t Deliveries::unacknowledged() const {
  const std::scoped_lock lock(mutex_);
  return taken_ - acknowledged_;
}

void Deliveries::replay(const change::Position& from, const change::Sink& sink,
                        const std::stop_token& stop) const {
  std::unique_lock lock(mutex_);
  const uint64_t first = count_in(from);
  const uint64_t last = taken_;
  lock.unlock();
  deliver(first, last, /*is_replay=*/true, sink, stop);
}

void Deliveries::reread(const change::Position& from, const change::Position& until,
                        const change::Sink& sink, const std::stop_token& stop) const {
  std::unique_lock lock(mutex_);
  const uint64_t first = count_in(from);
  const uint64_t last = std::min(count_in(until), taken_);
  lock.unlock();
  if (first >= last) return sink({.position = until});
  deliver(first, last, /*is_replay=*/false, sink, stop);
}

void Deliveries::deliver(uint64_t from, uint64_t until, bool is_replay, const change::Sink& sink,
                         const std::stop_token& stop) const {
  do {
    std::unique_lock lock(mutex_);
    Piece piece = piece_after(from, is_replay);
    piece.batch.position = prefix_ + std::to_string(piece.end);
    lock.unlock();
    sink(piece.batch);
    if (piece.end <= from) return;
    from = piece.end;
  } while (from < until && !stop.stop_requested());
}

Deliveries::Piece Deliveries::piece_after(uint64_t count, bool is_replay) const {
  if (count < finished_) {
    if (!is_replay) return {.end = finished_};
    Piece lost{.end = finished_, .batch = {.visible_at = Clock::now()}};
    change::request_sweep(lost.batch, SweepCause::purged, all_rules_,
                          "the shard lacks changes that RabbitMQ cannot send again");
    return lost;
  }
  if (count < forgotten_.end) return forgotten_;
  const auto next = std::ranges::upper_bound(pieces_, count, {}, &Piece::end);
  return next == pieces_.end() ? Piece{.end = taken_} : *next;
}

bool Deliveries::covers(const change::Position& a, const change::Position& b) const {
  const std::scoped_lock lock(mutex_);
  return count_in(a) <= count_in(b);
}

uint64_t Deliveries::count_in(const change::Position& position) const {
  if (!position.starts_with(prefix_)) return 0;
  return parse_number<uint64_t>(std::string_view(position).substr(prefix_.size())).value_or(0);
}

}  // namespace lockstep::messages
