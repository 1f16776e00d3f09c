#include "sources/mysql/binlog/transactions.h"

#include <utility>

namespace lockstep::binlog {
namespace {

using Outcome = Transaction::Outcome;

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace

void Transactions::start(GroupStart&& group, Handler& handler) {
  current_.gtid = group.gtid;
  current_.committed_at = group.committed_at;
  current_.xid = std::move(group.xid);
  current_.outcome = Outcome::commit;
  has_no_effect_ = group.has_no_effect;
  state_ = State::named;
  if (group.has_begun) begin(handler);
}

// The servers write these statements themselves, always in the same spelling.
bool Transactions::control(std::string_view sql, Handler& handler) {
  if (sql == "BEGIN") {
    begin(handler);
  } else if (sql == "COMMIT") {
    end(Outcome::commit, handler);
  } else if (sql == "ROLLBACK") {
    end(Outcome::rollback, handler);
  } else if (remove_prefix(sql, "XA START ")) {
    set_xid(parse_xid(sql));
    begin(handler);
  } else if (remove_prefix(sql, "XA COMMIT ")) {
    set_xid(parse_xid(sql));
    end(sql.ends_with(" ONE PHASE") ? Outcome::commit : Outcome::xa_commit, handler);
  } else if (remove_prefix(sql, "XA ROLLBACK ")) {
    set_xid(parse_xid(sql));
    end(Outcome::xa_rollback, handler);
  } else {
    return sql.starts_with("XA END ");
  }
  return true;
}

bool Transactions::before_statement(Handler& handler) {
  if (state_ == State::open) return false;
  announce(State::standalone, handler);
  return true;
}

void Transactions::after_statement(Handler& handler) {
  if (state_ == State::standalone) end(Outcome::commit, handler);
}

void Transactions::prepare(XaPrepare&& event, Handler& handler) {
  set_xid(std::move(event.xid));
  end(event.one_phase ? Outcome::commit : Outcome::xa_prepare, handler);
}

void Transactions::end(Outcome outcome, Handler& handler) {
  announce(State::open, handler);
  state_ = State::between;
  current_.outcome = outcome;
  handler.on_end(current_);
}

// A group lacks its GTID event if that was damaged, or if the stream started after it.
void Transactions::name_if_unnamed() {
  if (state_ != State::between) return;
  current_ = {};
  has_no_effect_ = false;
  state_ = State::named;
}

void Transactions::announce(State state, Handler& handler) {
  name_if_unnamed();
  if (std::exchange(state_, state) == State::named) handler.on_begin(current_);
}

void Transactions::set_xid(Xid&& xid) {
  name_if_unnamed();
  current_.xid = std::move(xid);
}

}  // namespace lockstep::binlog
