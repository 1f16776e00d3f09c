#pragma once

#include <string_view>

#include "sources/mysql/binlog/events.h"
#include "sources/mysql/binlog/handler.h"

namespace lockstep::binlog {

/// Finds where transactions begin and end. After its GTID event, a group is either one statement,
/// or runs from BEGIN or XA START to a commit, a rollback or XA PREPARE.
class Transactions {
 public:
  void start(GroupStart&& group, Handler& handler);

  /// Acts on a statement that begins or ends a transaction. Returns false for any other.
  bool control(std::string_view sql, Handler& handler);

  /// Call these around a statement, or anything else that can be a group by itself. The first
  /// returns whether it is one.
  bool before_statement(Handler& handler);
  void after_statement(Handler& handler);

  void before_rows(Handler& handler) {
    if (state_ != State::open) begin(handler);
  }

  void prepare(XaPrepare&& event, Handler& handler);
  void end(Transaction::Outcome outcome, Handler& handler);

  /// Forgets a transaction that will have no end.
  void abandon() { state_ = State::between; }

  [[nodiscard]] bool inside() const { return state_ != State::between; }
  /// See GroupStart.
  [[nodiscard]] bool has_no_effect() const { return has_no_effect_; }

 private:
  enum class State {
    between,
    named,  // The next statement tells which kind it is, and on MySQL its xid.
    standalone,
    open,
  };

  void name_if_unnamed();
  void announce(State state, Handler& handler);
  void begin(Handler& handler) { announce(State::open, handler); }
  void set_xid(Xid&& xid);

  State state_ = State::between;
  Transaction current_;
  bool has_no_effect_ = false;
};

}  // namespace lockstep::binlog
