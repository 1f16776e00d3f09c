#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/url.h"
#include "broker/record.h"
#include "queue/store.h"

// All that the queue needs of a broker: ordered, durable channels of records. Delays, dead letters,
// parking and outcomes are built on them once, for every broker.
namespace lockstep::queue::broker {

enum class Channel { deletes, writes, held_deletes, held_writes, receipts };

inline Channel inbox_of(Kind kind) {
  return kind == Kind::write ? Channel::writes : Channel::deletes;
}

/// A message and its envelope. Transports cut a longer value off one byte past this.
inline constexpr size_t max_record_bytes = max_message_bytes + 4096;

/// Among writes, a record's key is the ordering key; among receipts, the producer. In a held
/// channel it is the slot: a record replaces earlier ones in its slot, and an empty value clears
/// it.
using lockstep::broker::Record;

/// One consumer's share of the deletes or the writes. For one thread.
class Inbox {
 public:
  struct Batch {
    /// The share has changed. All earlier records that are not acknowledged will be sent again,
    /// perhaps to another consumer.
    bool reassigned = false;
    std::vector<Record> records;
  };
  static constexpr size_t batch_records = 500;
  static constexpr size_t batch_bytes = size_t{1} << 20;

  virtual ~Inbox() = default;

  /// Waits up to `wait` for records. Without `room` it takes none, and only stays alive.
  virtual Batch poll(Duration wait, bool room) = 0;
  virtual void acknowledge(std::span<const uint64_t> tags) = 0;
  /// Whether this is the one consumer of the writes whose key has this stable_hash().
  [[nodiscard]] virtual bool owns(uint64_t key_hash) const = 0;
};

/// Safe from many threads. It connects on first use and after an error.
class Transport {
 public:
  using Visitor = std::function<void(const Record&)>;

  virtual ~Transport() = default;

  /// Returns once all are durable. If it throws, a record is stored only if all that came before
  /// it with the same destination are.
  virtual void publish(Channel channel, std::span<const Record> records) = 0;

  virtual std::unique_ptr<Inbox> subscribe(Kind kind) = 0;

  /// Shows a held channel from its start, perhaps with records that have been replaced.
  virtual void scan(Channel held, const Visitor& visit) = 0;

  /// A cheap number that almost surely changes when a held channel does, or nothing if it cannot
  /// be told just now.
  virtual std::optional<uint64_t> change_mark(Channel held) = 0;

  /// Shows receipts that have come since the last call. For one thread at a time.
  virtual void read_receipts(const Visitor& visit) = 0;

  /// How many records wait in the two inboxes.
  virtual uint64_t backlog() = 0;
};

/// FNV-1a, which every process and version computes alike.
uint64_t stable_hash(std::string_view bytes);

/// The names of a queue's topics or queues.
class Names {
 public:
  /// Takes `name` from the URL's query. Throws `invalid` for a URL without a host, a bad name, or
  /// any other parameter than `also_known`.
  Names(const Url& url, std::string_view also_known = {});

  [[nodiscard]] std::string of(Channel channel) const;

 private:
  std::string prefix_ = "lockstep";
};

/// `connect` is given the name of the producer whose receipts the transport is to read.
std::shared_ptr<Queue> open_broker_queue(
    const std::function<std::unique_ptr<Transport>(const std::string& producer)>& connect);

}  // namespace lockstep::queue::broker
