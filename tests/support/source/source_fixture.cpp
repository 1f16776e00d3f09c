#include "support/source/source_fixture.h"

#include <utility>

#include "base/errors.h"
#include "rules/rule_set.h"
#include "sources/mysql/client/server_state.h"
#include "sources/mysql/position/bookmark.h"
#include "support/eventually.h"

namespace lockstep::test {

void PrintTo(const Seen& seen, std::ostream* out) {
  *out << "keys " << testing::PrintToString(seen.keys) << ", sweeps "
       << testing::PrintToString(seen.sweeps);
}

mysql::Options root_at(const Address& address) { return {.hosts = {address}, .user = "root"}; }

SourceFixture::SourceFixture(stream::BinlogSourceOptions options,
                             std::vector<rules::RuleSpec> rules)
    : rules_(std::move(rules)),
      source_(stream::make_binlog_source(
          std::move(options), std::make_shared<rules::RuleSet>(rules::RuleSetSpec{rules_}))),
      position_(source_->open({}).value()) {}

SourceFixture::SourceFixture(const lab::DatabaseServer& server, std::vector<rules::RuleSpec> rules)
    : SourceFixture(stream::BinlogSourceOptions{.primary = root_at(server.address())},
                    std::move(rules)) {}

Seen SourceFixture::replay() {
  source_->replay(position(), sink_, {});
  return take();
}

void SourceFixture::start() {
  const size_t before = ticks();
  follower_ = std::jthread([this, from = position()](const std::stop_token& stop) {
    try {
      source_->follow(from, sink_, stop);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
    }
  });
  const auto running = [&] {
    std::ignore = peek();
    return ticks() > before;
  };
  if (!eventually(running)) throw unavailable("the source did not start");
}

void SourceFixture::stop() { follower_ = {}; }

Seen SourceFixture::drain(const lab::DatabaseServer& server) {
  mysql::Connection connection(root_at({server.socket()}));
  const std::string identity = mysql::read_identity(connection).server;
  const binlog::FilePosition end = mysql::read_log_end(connection);
  const auto passed = [&] {
    std::ignore = peek();
    const auto now = position::Bookmark::parse(position()).value();
    return now.server == identity && !precedes(now.at, end);
  };
  if (!eventually(passed)) {
    throw unavailable("the source is at {}, short of {}:{}", position(), end.file, end.offset);
  }
  return take();
}

Seen SourceFixture::take() {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return std::exchange(seen_, {});
}

Seen SourceFixture::peek() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return seen_;
}

std::vector<change::Batch> SourceFixture::batches() const {
  const std::scoped_lock lock(mutex_);
  return batches_;
}

size_t SourceFixture::ticks() const {
  const std::scoped_lock lock(mutex_);
  return ticks_;
}

change::Position SourceFixture::position() const {
  const std::scoped_lock lock(mutex_);
  return position_;
}

void SourceFixture::rewind(const change::Position& position) {
  const std::scoped_lock lock(mutex_);
  position_ = position;
}

void SourceFixture::collect(const change::Batch& batch) {
  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < batch.keys.size(); ++i) seen_.keys.emplace(batch.keys[i].name);
  for (const change::SweepRequest& sweep : batch.sweeps) {
    for (const rules::RuleIndex rule : sweep.rules) {
      seen_.sweeps.insert(fmt::format("{} {}", rules::name_of(sweep.cause), rules_[rule].table));
    }
  }
  if (!batch.keys.empty() || !batch.sweeps.empty()) batches_.push_back(batch);
  if (batch.position) {
    position_ = *batch.position;
    ++ticks_;
  }
}

}  // namespace lockstep::test
