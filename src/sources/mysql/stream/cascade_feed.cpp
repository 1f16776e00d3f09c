#include "sources/mysql/stream/cascade_feed.h"

#include <algorithm>
#include <utility>

#include "change/batch_builder.h"
#include "sources/mysql/cascades/build_graph.h"

namespace lockstep::stream {
namespace {

using cascades::Event;
using cascades::Journal;

constexpr size_t most_prepared = 10'000;
// How long a replay waits for the live stream to come to a cause, and resolve it.
constexpr Duration replay_patience = 10s;

void deliver(const Event& cause, const cascades::Outcome& outcome,
             const std::function<change::Batch&()>& batch) {
  for (size_t i = 0; i < outcome.keys.size(); ++i) {
    change::Batch& work = batch();
    const size_t first_key = work.keys.size();
    work.keys.add(outcome.keys[i]);
    work.origins.add(first_key, work.keys.size(), cause.origin);
  }
  if (outcome.is_exact()) return;
  const std::string reason = fmt::format("a change of {} cascades, and {}",
                                         cause.layout().definition().name.text(), outcome.why);
  change::request_sweep(batch(), rules::SweepCause::cascade,
                        RuleList(outcome.swept.begin(), outcome.swept.end()), reason);
  for (const auto& [rule, removal] : outcome.checked) {
    change::request_sweep(batch(), rules::SweepCause::cascade, {&rule, 1}, reason, removal);
  }
}

void sweep_tables(const cascades::Graph& graph, const std::set<size_t>& tables,
                  change::Batch& batch) {
  for (const size_t table : tables) {
    for (const cascades::Use& use : graph.tables[table].uses) {
      change::request_sweep(batch, rules::SweepCause::cascade, {&use.rule, 1},
                            "a change has cascaded while its tables were being redefined");
    }
  }
}

}  // namespace

cascades::Graph cascade_graph(const rules::RuleSet& rules, const Catalog& catalog) {
  std::map<mysql::TableName, cascades::Definition> definitions;
  for (const mysql::TableName& name : catalog.cascades().tables()) {
    const Catalog::Entry& entry = catalog.entry(name);
    definitions[name] = {entry.columns, entry.facts, entry.foreign_keys, entry.primary_key};
  }
  return cascades::build_graph(rules, definitions);
}

class CascadeFeed::Watcher : public binlog::TableHandler {
 public:
  Watcher(CascadeFeed& feed, size_t table, std::unique_ptr<binlog::TableHandler> handler,
          const Position& at)
      : feed_(feed), table_(table), handler_(std::move(handler)), at_(at) {}

  void on_rows(const binlog::Rows& rows) override {
    feed_.taken_ = false;
    if (handler_) handler_->on_rows(rows);
    if (!feed_.taken_) feed_.pass_over(table_, rows.change != binlog::Change::insert, at_);
  }

 private:
  CascadeFeed& feed_;
  size_t table_;
  std::unique_ptr<binlog::TableHandler> handler_;
  const Position& at_;  // The decoder's, which moves on.
};

CascadeFeed::CascadeFeed(const rules::RuleSet& rules, cascades::Resolver& resolver,
                         Definitions& definitions, Outbox& outbox)
    : rules_(rules), resolver_(resolver), definitions_(definitions), outbox_(outbox) {
  definitions.send_late_rows_to(*this);
}

CascadeFeed::~CascadeFeed() {
  if (is_live_) resolver_.detach();
}

void CascadeFeed::start(const cascades::Server& server, const Position& from, bool is_live) {
  server_ = server.identity;
  counts_ = is_live;
  current_xa_.reset();
  is_live_ = is_live && resolver_.is_on();
  if (is_live_) resolver_.attach(server, from);
  rebind(from);
}

void CascadeFeed::end() {
  if (std::exchange(is_live_, false)) resolver_.detach();
  if (owed_.empty()) return;
  outbox_.admit(Clock::now(), std::nullopt);
  const auto to_outbox = [&]() -> change::Batch& { return outbox_.batch(); };
  for (const Owed& owed : owed_) {
    const Journal::Answer answer = resolver_.answer(*owed.cause, server_);
    if (answer.is_final && answer.outcome) {
      deliver(*owed.cause, *answer.outcome, to_outbox);
    } else if (!owed.done) {
      follow_without_lookups(owed.cause, "the stream broke before its lookups", to_outbox);
    }
  }
  owed_.clear();
  owed_bytes_ = 0;
  hold_position();
}

void CascadeFeed::rebind(const Position& at) {
  catalog_ = &definitions_.catalog();
  rebound_at_ = at;
  cascades::Graph graph = cascade_graph(rules_, *catalog_);
  if (!graph_ || graph != *graph_) {
    const bool is_first = !graph_;
    graph_ = std::make_shared<const cascades::Graph>(std::move(graph));
    looks_up_ = resolver_.is_on() && graph_->needs_snapshots();
    if (is_live_ && !is_first) resolver_.doubt(std::nullopt, {at, Clock::now()});
  }
  if (is_live_) resolver_.keep_snapshots(looks_up_);
}

std::shared_ptr<cascades::Layout> CascadeFeed::layout_of(const mysql::TableName& name,
                                                         const std::optional<row::Table>& columns) {
  if (catalog_ != &definitions_.catalog()) rebind(rebound_at_);  // Late rows come before that.
  const std::optional<size_t> table = graph_->find(definitions_.catalog().key_of(name));
  return table ? std::make_shared<cascades::Layout>(graph_, *table, columns) : nullptr;
}

bool CascadeFeed::is_in_doubt(const std::set<size_t>& tables) const {
  return definitions_.doubts_links() || std::ranges::any_of(tables, [&](size_t table) {
           return definitions_.is_in_doubt(graph_->tables[table].name);
         });
}

void CascadeFeed::take_rows(const std::shared_ptr<const cascades::Layout>& layout,
                            const binlog::Rows& rows, bool is_cause) {
  if (is_cause) follow_in_doubt(std::make_shared<Event>(layout, rows), *this, /*is_visible=*/true);
}

// Mostly the definitions come back as they were, as at a takeover. If not, confirm() sweeps.
void CascadeFeed::follow_in_doubt(const std::shared_ptr<const Event>& cause, WorkTarget& target,
                                  bool is_visible) {
  follow_without_lookups(cause, "its tables' definitions were being read",
                         [&]() -> change::Batch& { return target.batch(); });
  std::set<size_t> reached = cause->reach().tables;
  if (!is_in_doubt(reached)) return;
  if (!is_visible || (unconfirmed_ && unconfirmed_->graph != graph_)) {
    return sweep_tables(*graph_, reached, target.batch());
  }
  target.batch();  // Waits until it is visible.
  if (!unconfirmed_) unconfirmed_ = {graph_, {}, outbox_.place()};
  unconfirmed_->reached.merge(reached);
  hold_position();
}

void CascadeFeed::confirm(const std::function<void()>& admit) {
  if (!unconfirmed_) return;
  if (unconfirmed_->graph != graph_) {
    admit();
    sweep_tables(*unconfirmed_->graph, unconfirmed_->reached, outbox_.batch());
  } else if (is_in_doubt(unconfirmed_->reached)) {
    return;
  }
  unconfirmed_.reset();
}

void CascadeFeed::hold_position() {
  const Outbox::Held* oldest = owed_.empty() ? nullptr : &owed_.front().place;
  if (unconfirmed_ && (oldest == nullptr || unconfirmed_->place.number < oldest->number)) {
    oldest = &unconfirmed_->place;
  }
  outbox_.hold_for_cascade(oldest);
}

std::unique_ptr<binlog::TableHandler> CascadeFeed::watch(
    const mysql::TableName& name, std::unique_ptr<binlog::TableHandler> handler,
    const Position& at) {
  const std::optional<size_t> table = graph_->find(definitions_.catalog().key_of(name));
  if (!table || !keeps_journal()) return handler;
  return std::make_unique<Watcher>(*this, *table, std::move(handler), at);
}

void CascadeFeed::begin(const binlog::Transaction& transaction) {
  ++transaction_;
  committed_at_ = transaction.committed_at;
  current_xa_.reset();
  if (transaction.xid) current_xa_ = {.graph = graph_};
}

void CascadeFeed::take(const std::shared_ptr<const cascades::Layout>& layout,
                       const binlog::Rows& rows, bool is_cause, const Position& at,
                       const change::Origin& origin, WorkTarget& target) {
  taken_ = true;
  const bool has_images =
      keeps_journal() && layout->definition().looked_up && rows.change != binlog::Change::remove;
  if (!is_cause && !has_images) return;
  const auto event = std::make_shared<Event>(layout, rows);
  event->stamp = {.at = at, .transaction = transaction_};
  if (is_cause && !current_xa_ && origin.file) {
    event->origin = origin;
    event->origin.table = std::make_shared<std::string>(layout->definition().name.text());
  }
  if (is_cause &&
      (is_in_doubt(layout->after_delete.tables) || is_in_doubt(layout->after_update.tables))) {
    follow_in_doubt(event, target, /*is_visible=*/!current_xa_);
    return pass_over(layout->table, is_cause, at);
  }
  const bool needs_lookup = is_cause && looks_up_ && event->needs_lookup();
  const bool fits = (!needs_lookup && !current_xa_) || has_room(*event);
  if (is_cause && (!needs_lookup || !fits)) {
    follow_without_lookups(
        event, looks_up_ ? "too many rows have changed at once" : "max_snapshot_age is 0",
        [&]() -> change::Batch& { return target.batch(); });
  }
  if (!needs_lookup && !has_images) return;
  if (!fits) return pass_over(layout->table, is_cause, at);
  if (needs_lookup) {
    // A place alone would not do: the events of a compressed transaction share one.
    event->id =
        fmt::format("{} {}:{} {} {} {:x}", server_.server, at.file, at.offset, committed_at_,
                    layout->definition().name.text(), std::hash<std::string_view>()(rows.images));
  }
  if (current_xa_) {
    current_xa_->bytes += event->bytes();
    current_xa_->events.push_back(event);
    return;
  }
  if (needs_lookup) target.batch();  // Waits until it is visible.
  submit(event);
}

bool CascadeFeed::has_room(const Event& event) const {
  size_t bytes = event.bytes() + (current_xa_ ? current_xa_->bytes : owed_bytes_);
  if (current_xa_) {
    if (prepared_.size() >= most_prepared) return false;
    for (const auto& [xid, held] : prepared_) bytes += held.bytes;
  }
  return bytes <= Journal::max_event_bytes;
}

void CascadeFeed::submit(std::shared_ptr<const Event> event) {
  if (!event->id.empty()) {
    owed_.push_back({event, outbox_.place(), Clock::now()});
    owed_bytes_ += event->bytes();
    if (owed_.size() == 1) hold_position();
  }
  if (is_live_) resolver_.add(std::move(event));
}

void CascadeFeed::pass_over(size_t table, bool is_cause, const Position& at) {
  if (current_xa_) current_xa_->graph.reset();
  if (current_xa_ || !keeps_journal()) return;
  std::set<size_t> tables{table};
  if (is_cause) {
    tables.merge(graph_->reach(table, /*is_delete=*/true).updated);
    tables.merge(graph_->reach(table, /*is_delete=*/false).updated);
  }
  for (const size_t index : tables) resolver_.doubt(graph_->tables[index].name, {at});
}

void CascadeFeed::doubt(const std::optional<mysql::TableName>& table, const Position& at) {
  if (current_xa_) current_xa_->graph.reset();
  if (!keeps_journal()) return;
  if (!table) return resolver_.doubt(std::nullopt, {at, Clock::now()});
  const mysql::TableName name = definitions_.catalog().key_of(*table);
  if (graph_->find(name)) resolver_.doubt(name, {at});
}

void CascadeFeed::prepare(const binlog::Xid& xid) {
  prepared_.erase(xid);
  std::optional<XaEvents> held = std::exchange(current_xa_, std::nullopt);
  if (held && prepared_.size() < most_prepared) prepared_[xid] = std::move(*held);
}

bool CascadeFeed::may_have_work(const std::optional<binlog::Xid>& xid) const {
  const XaEvents* held = current_xa_ ? &*current_xa_ : nullptr;
  if (xid) held = prepared_.contains(*xid) ? &prepared_.at(*xid) : nullptr;
  if (held != nullptr && !held->events.empty()) return true;
  return keeps_journal() && (held == nullptr || held->graph != graph_);
}

// Its locks have kept all others from its rows, so it may as well have happened now.
void CascadeFeed::commit(const std::optional<binlog::Xid>& xid, const Position& at) {
  XaEvents held;
  if (!xid) {
    held = std::exchange(current_xa_, std::nullopt).value_or(XaEvents());
  } else if (auto node = prepared_.extract(*xid)) {
    held = std::move(node.mapped());
  }
  const cascades::Stamp stamp{at, Clock::now(), transaction_};
  if (held.graph != graph_ && is_live_) resolver_.doubt(std::nullopt, stamp);
  for (const std::shared_ptr<Event>& event : held.events) {
    event->stamp = stamp;
    submit(event);
  }
}

void CascadeFeed::settle(const Position& at, const std::function<void()>& admit) {
  if (is_live_ && (looks_up_ || !owed_.empty())) resolver_.advance(at);
  if (!owes_work()) return;
  confirm(admit);
  for (Owed& owed : owed_) {
    if (!owed.done && !try_to_finish(owed, admit)) break;
  }
  for (; !owed_.empty() && owed_.front().done; owed_.pop_front()) {
    owed_bytes_ -= owed_.front().cause->bytes();
  }
  hold_position();
}

// False if it has no outcome yet, and so no later cause has one either.
bool CascadeFeed::try_to_finish(Owed& owed, const std::function<void()>& admit) {
  const auto to_outbox = [&]() -> change::Batch& { return outbox_.batch(); };
  const auto [outcome, is_final] = resolver_.answer(*owed.cause, server_);
  const bool is_late = !is_live_ && Clock::now() - owed.since > replay_patience;
  if (outcome && !std::exchange(owed.delivered, true)) {
    admit();
    deliver(*owed.cause, *outcome, to_outbox);
  }
  if (!is_final && !is_late) return outcome != nullptr;
  owed.done = true;
  if (is_final && outcome) {
    if (is_live_) cascades::count(*outcome);
  } else {
    admit();
    follow_without_lookups(
        owed.cause, is_live_ ? resolver_.why_given_up() : "it is read again with no snapshot",
        to_outbox);
  }
  return true;
}

void CascadeFeed::follow_without_lookups(const std::shared_ptr<const Event>& cause,
                                         const std::string& why,
                                         const std::function<change::Batch&()>& output) {
  const cascades::Outcome outcome = cascades::walk_without_lookups(rules_, cause, why);
  if (counts_) cascades::count(outcome);
  deliver(*cause, outcome, output);
}

}  // namespace lockstep::stream
