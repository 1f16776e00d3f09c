#include "sources/mysql/stream/prepared_xa.h"

#include <utility>

#include "change/batch_builder.h"

namespace lockstep::stream {

void PreparedXa::bound_current() {
  if (prepared_bytes_ + current_.keys.bytes() <= max_key_bytes) return;
  const rules::KeyBatch keys = std::exchange(current_.keys, {});
  for (size_t i = 0; i < keys.size(); ++i) {
    const rules::RuleIndex rule = keys[i].rule;
    change::request_sweep(current_, rules::SweepCause::xa, {&rule, 1},
                          "an XA transaction with too many keys to hold has committed");
  }
}

change::Batch PreparedXa::take_current() { return std::exchange(current_, {}); }

void PreparedXa::prepare(const binlog::Xid& xid) {
  take(xid);
  if (prepared_.size() >= max_transactions) take(prepared_.begin()->first);
  prepared_bytes_ += current_.keys.bytes();
  prepared_.emplace(xid, take_current());
}

bool PreparedXa::may_have_work(const binlog::Xid& xid) const {
  const auto found = prepared_.find(xid);
  return found == prepared_.end() || !found->second.keys.empty() || !found->second.sweeps.empty();
}

std::optional<change::Batch> PreparedXa::take(const binlog::Xid& xid) {
  auto node = prepared_.extract(xid);
  if (!node) return std::nullopt;
  prepared_bytes_ -= node.mapped().keys.bytes();
  return std::move(node.mapped());
}

}  // namespace lockstep::stream
