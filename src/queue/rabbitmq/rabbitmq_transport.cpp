#include <unordered_map>
#include <utility>

#include "base/random.h"
#include "broker/rabbitmq/connection.h"
#include "queue/broker/consumers.h"
#include "queue/timed_lock.h"

namespace lockstep::queue::broker {
namespace {

using rabbitmq::Connection;
using rabbitmq::Heartbeats;
using rabbitmq::Options;
using rabbitmq::QueueState;

constexpr uint16_t prefetch = Window::most_entries + Inbox::batch_records;
constexpr Duration standby_interval = 500ms;
constexpr Duration receipts_renewal = 1min;

TimePoint in_time() { return Clock::now() + queue_timeout; }

/// Deletes are shared among all consumers. Writes have one, and the others stand by.
class Subscription : public Inbox {
 public:
  Subscription(const Options& options, std::string queue, Kind kind, std::atomic<uint64_t>& held)
      : connection_(options, Heartbeats::kept, in_time()),
        queue_(std::move(queue)),
        exclusive_(kind == Kind::write),
        held_by_process_(held) {}

  ~Subscription() override { held_by_process_ -= held_; }

  Batch poll(Duration wait, bool room) override {
    Batch batch;
    if (!active_ && Clock::now() >= next_try_) {
      batch.reassigned = active_ = connection_.consume(queue_, prefetch, exclusive_, in_time());
      next_try_ = Clock::now() + standby_interval;
    }
    if (!room) {
      connection_.beat();
      std::this_thread::sleep_for(wait);
      return batch;
    }
    for (size_t bytes = 0; batch.records.size() < batch_records && bytes < batch_bytes;) {
      std::optional<Record> record = connection_.receive(std::exchange(wait, {}));
      if (!record) break;
      bytes += record->value.size();
      batch.records.push_back(std::move(*record));
      ++held_;
      ++held_by_process_;
    }
    return batch;
  }

  void acknowledge(std::span<const uint64_t> tags) override {
    connection_.acknowledge(tags);
    held_ -= tags.size();
    held_by_process_ -= tags.size();
  }

  [[nodiscard]] bool owns(uint64_t /*key_hash*/) const override { return active_; }

 private:
  Connection connection_;
  std::string queue_;
  bool exclusive_;
  bool active_ = false;
  TimePoint next_try_;
  uint64_t held_ = 0;
  std::atomic<uint64_t>& held_by_process_;
};

/// A connection that threads take in turns.
class SharedConnection {
 public:
  SharedConnection(const Options& options, const Names& names) : options_(options), names_(names) {}

  /// `job` must be safe to run twice: a connection that lay idle may be found dead.
  template <typename Job>
  auto use(const Job& job) {
    const TimePoint deadline = in_time();
    const auto turn = lock_by(mutex_, deadline);
    for (bool fresh = !connection_;; fresh = true) {
      try {
        if (fresh) open(deadline);
        return job(*connection_, deadline);
      } catch (const Error&) {
        connection_.reset();
        if (fresh || Clock::now() >= deadline) throw;
      }
    }
  }

 private:
  void open(TimePoint deadline) {
    connection_.emplace(options_, Heartbeats::none, deadline);
    for (const Channel channel :
         {Channel::deletes, Channel::writes, Channel::held_deletes, Channel::held_writes}) {
      connection_->declare(names_.of(channel), deadline);
    }
  }

  const Options& options_;
  const Names& names_;
  std::timed_mutex mutex_;
  std::optional<Connection> connection_;
};

class RabbitTransport : public Transport {
 public:
  RabbitTransport(Options options, const std::string& producer)
      : options_(std::move(options)), names_(options_.url), own_receipts_(receipts_of(producer)) {}

  void publish(Channel channel, std::span<const Record> records) override {
    const bool receipts = channel == Channel::receipts;
    const bool inbox = channel == Channel::deletes || channel == Channel::writes;
    publisher_.use([&](Connection& connection, TimePoint deadline) {
      if (inbox && Clock::now() >= next_renewal_) {
        connection.declare(own_receipts_, deadline, /*temporary=*/true);
        next_renewal_ = Clock::now() + receipts_renewal;
      }
      for (const Record& record : records) {
        // A producer that is gone needs no receipt. An ordering key need not be the text that a
        // message id must be.
        connection.send(receipts ? receipts_of(record.key) : names_.of(channel),
                        inbox ? Record{.value = record.value} : record, !receipts, deadline);
      }
      connection.await_confirms(deadline);
    });
  }

  std::unique_ptr<Inbox> subscribe(Kind kind) override {
    return std::make_unique<Subscription>(options_, names_.of(inbox_of(kind)), kind, held_);
  }

  // A queue is read by taking all its messages and not acknowledging them, which only one reader
  // can do at a time. A mark sent after them shows the end. Acknowledging those that have been
  // replaced compacts the queue, and closing the connection puts the rest back.
  void scan(Channel held, const Visitor& visit) override {
    if (change_mark(held) == 0) return;
    const std::string queue = names_.of(held);
    const TimePoint deadline = in_time();
    Connection connection(options_, Heartbeats::kept, deadline);
    while (!connection.consume(queue, 0, /*exclusive=*/true, in_time())) {
      if (Clock::now() > deadline) throw unavailable("another process is still reading {}", queue);
      std::this_thread::sleep_for(jitter(40ms, 0.75));
    }
    const Record end{.key = "end." + random_token()};
    connection.send(queue, end, true, in_time());
    std::unordered_map<uint64_t, uint64_t> tag_by_slot;
    for (bool ended = false; !ended;) {
      std::optional<Record> record = connection.receive(queue_timeout);
      if (!record) throw unavailable("RabbitMQ stopped sending {}: it may be short of disk", queue);
      if (record->key.empty()) record->key = std::to_string(stable_hash(record->value));
      const uint64_t slot = stable_hash(record->key);
      if (const auto older = tag_by_slot.extract(slot))
        connection.acknowledge({&older.mapped(), 1});
      if (record->value.empty()) {
        connection.acknowledge({&record->tag, 1});
      } else {
        tag_by_slot[slot] = record->tag;
      }
      visit(*record);
      ended = record->key == end.key;
    }
  }

  std::optional<uint64_t> change_mark(Channel held) override {
    const QueueState state = state_of(held);
    return state.consumers == 0 ? std::optional<uint64_t>(state.ready) : std::nullopt;
  }

  void read_receipts(const Visitor& visit) override {
    inspector_.use([&](Connection& connection, TimePoint deadline) {
      uint32_t ready = connection.declare(own_receipts_, deadline, /*temporary=*/true).ready;
      for (; ready > 0 && Clock::now() < deadline - queue_timeout / 2; --ready) {
        const std::optional<Record> receipt = connection.get(own_receipts_, deadline);
        if (!receipt) break;
        visit(*receipt);
        connection.acknowledge({&receipt->tag, 1});
      }
    });
  }

  uint64_t backlog() override {
    return held_ + state_of(Channel::deletes).ready + state_of(Channel::writes).ready;
  }

 private:
  [[nodiscard]] std::string receipts_of(const std::string& producer) const {
    return names_.of(Channel::receipts) + '.' + producer;
  }

  QueueState state_of(Channel channel) {
    return inspector_.use([&](Connection& connection, TimePoint deadline) {
      return connection.declare(names_.of(channel), deadline);
    });
  }

  const Options options_;
  const Names names_;
  const std::string own_receipts_;
  // Two, because a broker that is short of disk blocks a connection that publishes.
  SharedConnection publisher_{options_, names_};
  SharedConnection inspector_{options_, names_};
  TimePoint next_renewal_;  // Guarded by the publisher's turn.
  std::atomic<uint64_t> held_ = 0;
};

}  // namespace
}  // namespace lockstep::queue::broker

std::shared_ptr<lockstep::Queue> lockstep::open_rabbitmq_queue(const std::string& url,
                                                               const TlsOptions& tls) {
  using namespace queue::broker;
  return queue::broker::open_broker_queue([&](const std::string& producer) {
    rabbitmq::Options options = rabbitmq::read_options(url, tls);
    options.max_bytes = max_record_bytes;
    return std::make_unique<RabbitTransport>(std::move(options), producer);
  });
}
