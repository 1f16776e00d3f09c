#include "sources/mysql/stream/change_reader.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "change/batch_builder.h"
#include "sources/mysql/binlog/schema.h"
#include "sources/mysql/client/server_state.h"

namespace lockstep::stream {
namespace {

using mysql::TableName;
using position::Failover;
using rules::SweepCause;
using Outcome = binlog::Transaction::Outcome;

// More bad events than this without one whole transaction mean that the stream makes no sense.
constexpr size_t max_bad_events = 1000;

}  // namespace

ChangeReader::ChangeReader(const Context& context)
    : context_(context),
      all_rules_(context.rules.all_rules()),
      progress_(context.failover.progress()) {}

void ChangeReader::read(std::string_view event) {
  try {
    decoder_.decode(event, *this);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::corrupt) throw;
    skip_bad_event(error.what());
  }
}

bool ChangeReader::has_reached(const binlog::FilePosition& end) {
  const binlog::FilePosition& at = decoder_.position();
  if (!progress_.has_format() || precedes(at, end)) return false;
  if (at == end) progress_.advance(end);
  return true;
}

change::Batch& ChangeReader::batch() {
  if (holding_) {
    context_.xa.bound_current();
    return context_.xa.current();
  }
  if (!visible_) pass_barrier();
  return context_.outbox.batch();
}

void ChangeReader::pass_barrier() {
  mysql::Barrier& barrier = context_.barrier;
  if (!barrier.covers(gtid_, decoder_.position())) {
    context_.outbox.flush();
    barrier.wait_for(gtid_, decoder_.position());
  }
  context_.outbox.admit(gtid_ ? barrier.answered_at() : Clock::now(), gtid_);
  visible_ = true;
}

void ChangeReader::on_begin(const binlog::Transaction& transaction) {
  gtid_ = transaction.gtid;
  visible_ = false;
  holding_ = transaction.xid.has_value();
  if (holding_) context_.xa.take_current();  // What a cut link left of an earlier one.
  std::chrono::microseconds committed_at(transaction.committed_at);
  // MariaDB logs whole seconds. Counted from their start, a stream that keeps up would show a lag.
  if (committed_at % 1s == 0s) committed_at += 1s;
  context_.outbox.set_commit_time(WallClock::time_point(committed_at));
}

void ChangeReader::on_end(const binlog::Transaction& transaction) {
  if (transaction.xid) end_xa(*transaction.xid, transaction.outcome);
  progress_.on_end(transaction.gtid, decoder_.position());
  bad_events_ = 0;
  flowing_ = true;
}

void ChangeReader::end_xa(const binlog::Xid& xid, Outcome outcome) {
  const bool held = std::exchange(holding_, false);
  if (outcome == Outcome::xa_prepare) {
    // Unless the start was seen, some of the keys were not held: its commit must sweep.
    if (held) context_.xa.prepare(xid);
  } else if (outcome == Outcome::xa_commit) {
    commit_xa(xid);
  } else if (outcome == Outcome::xa_rollback) {
    context_.xa.take(xid);
  } else if (held) {
    release(context_.xa.take_current());
  }
}

// The keys leave `xa` only after the waits, which can fail, and then the commit is read again.
void ChangeReader::commit_xa(const binlog::Xid& xid) {
  if (context_.xa.may_have_work(xid)) {
    pass_barrier();
    context_.barrier.wait_for_xa_commit(xid);
    context_.outbox.admit(Clock::now(), gtid_);
  }
  if (const std::optional<change::Batch> held = context_.xa.take(xid)) {
    release(*held);
  } else {
    sweep_all(SweepCause::xa, "an XA transaction whose rows were not kept has committed");
  }
}

void ChangeReader::release(const change::Batch& held) {
  for (size_t i = 0; i < held.keys.size(); ++i) batch().keys.add(held.keys[i]);
  for (const change::SweepRequest& sweep : held.sweeps) {
    change::request_sweep(batch(), sweep.cause, sweep.rules, sweep.reason);
  }
  context_.outbox.batch().rows += held.rows;
}

std::unique_ptr<binlog::TableHandler> ChangeReader::on_table(const binlog::Table& logged) {
  Catalog& catalog = context_.catalog;
  const TableName name{logged.schema, logged.name};
  if (!catalog.follows(name)) return nullptr;
  std::string why_not;
  auto table = binlog::match_columns(logged, catalog.entry(name).columns, why_not);
  if ((!table || catalog.entry(name).columns.empty()) &&
      !catalog.is_ahead_of(decoder_.position())) {
    // DDL has skipped the binlog.
    catalog.reload(context_.connection, {name});
    table = binlog::match_columns(logged, catalog.entry(name).columns, why_not);
  }
  return std::make_unique<TableReader>(context_.rules, catalog, name, std::move(table), why_not,
                                       static_cast<WorkTarget&>(*this));
}

void ChangeReader::on_query(const binlog::Query& query) {
  const mysql::StatementEffect effect = mysql::effect_of(query);
  if (effect.writes_anywhere) {
    sweep_all(SweepCause::statement,
              fmt::format("a write ({}) was logged as a statement", printable(effect.verb)));
  }
  on_ddl(effect);
}

void ChangeReader::on_ddl(const mysql::StatementEffect& effect) {
  Catalog& catalog = context_.catalog;
  const auto is_followed = [&](const TableName& name) { return catalog.follows(name); };
  std::vector<TableName> tables;
  if (const auto& schema = effect.dropped_schema) {
    tables = catalog.tables_in(*schema);
    if (const RuleList own = context_.rules.rules_for_schema(*schema); !own.empty()) {
      change::request_sweep(batch(), SweepCause::ddl, own, "DDL (drop) on the schema " + *schema);
    }
  }
  std::ranges::copy_if(effect.changed, std::back_inserter(tables), is_followed);
  for (const TableName& table : tables) sweep_for_ddl(table, effect.verb);
  std::ranges::copy_if(effect.redefined, std::back_inserter(tables), is_followed);
  if (tables.empty()) return;
  if (!visible_) pass_barrier();
  catalog.reload(context_.connection, tables);
  decoder_.rebind_tables();
}

void ChangeReader::sweep_for_ddl(const TableName& table, std::string_view verb) {
  const std::string reason = fmt::format("DDL ({}) on {}", printable(verb), table.text());
  change::request_sweep(batch(), SweepCause::ddl,
                        context_.rules.rules_for(table.schema, table.table), reason);
  // Earlier rows were read with the name, columns and foreign keys that the table has after this
  // statement, so their cascades may have gone unseen.
  if (!context_.catalog.is_ahead_of(decoder_.position())) return;
  const CascadeRules children = context_.catalog.cascade_rules(table);
  change::request_sweep(batch(), SweepCause::ddl, children.on_delete, reason);
  for (const auto& [column, rules] : children.on_update) {
    change::request_sweep(batch(), SweepCause::ddl, rules, reason);
  }
}

void ChangeReader::on_format(const binlog::Format& format) {
  report(Failover::FileBegan{format, decoder_.position()});
}

void ChangeReader::report(const Failover::Event& event) {
  for (const Failover::Action& action : context_.failover.on(event)) {
    if (std::holds_alternative<Failover::Reconnect>(action)) throw StreamEnded();
    const auto& sweep = std::get<Failover::Sweep>(action);
    context_.outbox.sweep_now(sweep.cause, all_rules_, sweep.reason);
  }
}

void ChangeReader::on_previous_gtids(const binlog::GtidSet& gtids) {
  progress_.on_previous_gtids(gtids);
}

void ChangeReader::on_heartbeat() {
  if (decoder_.in_transaction()) return;
  progress_.on_heartbeat(decoder_.position());
  context_.outbox.set_commit_time(std::nullopt);
  swept_until_.reset();
  flowing_ = true;
}

void ChangeReader::on_incident(std::string_view message) {
  skip_bad_event(fmt::format("the server says that changes are missing: {}", printable(message)));
}

// The event may have been anything, even the start of a transaction or DDL. So the sweep waits
// until all that is logged is visible, and then stands for every bad event up to there.
void ChangeReader::skip_bad_event(std::string_view why) {
  const binlog::FilePosition& at = decoder_.position();
  const std::string reason = fmt::format("a bad event near {}:{}: {}", at.file, at.offset, why);
  if (++bad_events_ > max_bad_events) report(Failover::Garbled{reason});
  if (holding_) sweep_all(SweepCause::bad_event, reason);
  if (swept_until_ && precedes(at, *swept_until_)) return;
  context_.outbox.flush();
  const binlog::FilePosition present = context_.barrier.wait_for_present().at;
  context_.catalog.reload_all(context_.connection);
  decoder_.rebind_tables();
  context_.outbox.sweep_now(SweepCause::bad_event, all_rules_, reason);
  swept_until_ = present;
}

void ChangeReader::sweep_all(SweepCause cause, std::string_view reason) {
  change::request_sweep(batch(), cause, all_rules_, reason);
}

}  // namespace lockstep::stream
