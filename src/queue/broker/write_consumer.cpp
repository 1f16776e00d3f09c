#include <algorithm>
#include <deque>
#include <map>
#include <unordered_set>

#include "queue/broker/consumers.h"
#include "queue/broker/envelope.h"
#include "queue/broker/receipts.h"

namespace lockstep::queue::broker {
namespace {

constexpr Duration held_interval = 250ms;
constexpr size_t most_resumed_of_one_key = Window::most_entries / 4;

// The writes with one key stand in a line, and only its head is ever handed out. A line starts on
// the held entries, if the key has entries there, and goes on in the inbox. When its head fails,
// the whole line is held and the key is *blocked*: later writes are parked there too, until all
// that is held of the key is in memory again.
//
// Every step is stored before the inbox is acknowledged. So a crash can only repeat a write, which
// the database then knows by its id.
class WriteConsumer : public Consumer {
 public:
  explicit WriteConsumer(Shared& shared)
      : shared_(shared), inbox_(shared.transport.subscribe(Kind::write)) {}

  ~WriteConsumer() override { shared_.oldest = WallClock::time_point::max(); }

  std::vector<Delivery> take(const std::stop_token& /*stop*/) override {
    const Survey before = survey();
    shared_.oldest = before.oldest;
    const Inbox::Batch batch =
        inbox_->poll(before.wait, before.from_inbox.has_room() && !shared_.held.is_full());
    if (batch.reassigned) {
      lines_.clear();
      read_held();
    } else if ((!blocked_.empty() || shared_.held.is_full()) && Clock::now() >= next_look_) {
      read_held();
    }
    admit(batch.records);

    std::vector<Delivery> heads;
    const auto now = WallClock::now();
    for (const auto& [key, line] : lines_) {
      const Entry& head = line.front().entry;
      if (head.due <= now) heads.push_back({.entry = head, .handle = key});
    }
    // Oldest first: the caller may not get to all of them.
    std::ranges::sort(heads, {}, [](const Delivery& head) { return head.entry.queued_at; });
    return heads;
  }

  void settle(std::span<const Delivery> deliveries) override {
    Changes changes;
    for (const Delivery& delivery : deliveries) {
      Line& line = lines_.at(delivery.handle);
      Item& head = line.front();
      if (delivery.done) {
        changes.receipts.add(head.entry, Outcome::done);
        head.tag ? changes.tags.push_back(*head.tag)
                 : changes.cleared.push_back(HeldEntries::clearing(head.slot));
        line.pop_front();
      } else if (delivery.entry.attempts != head.entry.attempts ||
                 delivery.entry.state == State::dead) {
        head.entry = delivery.entry;
        set_aside(line, changes);
        blocked_.insert(delivery.handle);
      }
      if (line.empty()) lines_.erase(delivery.handle);
    }
    store(changes);
  }

 private:
  struct Item {
    Entry entry;
    std::string slot;
    std::optional<uint64_t> tag;  // None if it is held.
  };
  using Line = std::deque<Item>;

  struct Changes {
    std::vector<Record> to_hold;
    Receipts receipts;
    std::vector<Record> cleared;
    std::vector<uint64_t> tags;
  };

  struct Survey {
    Window from_inbox;
    Window from_held;
    Duration wait = idle_wait;
    WallClock::time_point oldest = WallClock::time_point::max();
  };

  [[nodiscard]] Survey survey() const {
    Survey found;
    for (const auto& [key, line] : lines_) {
      const Entry& head = line.front().entry;
      found.wait = std::clamp<Duration>(head.due - WallClock::now(), {}, found.wait);
      found.oldest = std::min(found.oldest, head.queued_at);
      for (const Item& item : line) {
        (item.tag ? found.from_inbox : found.from_held).add(item.entry.body.size());
      }
    }
    return found;
  }

  void admit(std::span<const Record> records) {
    Changes changes;
    for (const Record& record : records) {
      Item item{.entry = unwrap(record.value, Kind::write), .tag = record.tag};
      item.slot = item.entry.id;
      const uint64_t key = stable_hash(item.entry.order_key);
      if (item.entry.state == State::dead) {
        blocked_.insert(key);
        hold(item, changes);
      } else if (blocked_.contains(key)) {
        item.entry.state = State::parked;
        hold(item, changes);
      } else {
        lines_[key].push_back(std::move(item));
      }
    }
    store(changes);
  }

  // A head that was held and will be tried again stays in memory, to spare a scan.
  static void set_aside(Line& line, Changes& changes) {
    const bool dead = line.front().entry.state == State::dead;
    if (dead) changes.receipts.add(line.front().entry, Outcome::dead);
    if (dead || line.front().tag) hold(line.front(), changes);
    for (size_t i = 1; i < line.size(); ++i) {
      line[i].entry.state = State::parked;
      if (line[i].tag) hold(line[i], changes);
    }
    std::erase_if(line, [&](const Item& item) { return dead || item.tag; });
  }

  static void hold(const Item& item, Changes& changes) {
    changes.to_hold.push_back(HeldEntries::holding(item.slot, item.entry));
    if (item.tag) changes.tags.push_back(*item.tag);
  }

  // A crash at any point must leave the work to be found again, its receipt included.
  void store(const Changes& changes) {
    shared_.held.append(changes.to_hold);
    changes.receipts.send(shared_.transport);
    shared_.held.append(changes.cleared);
    inbox_->acknowledge(changes.tags);
  }

  /// Learns which keys are blocked, and resumes those that no dead letter holds up.
  void read_held() {
    const TimePoint started = Clock::now();
    std::map<uint64_t, std::vector<const HeldEntries::Census::value_type*>> by_key;
    const HeldEntries::Census census = shared_.held.census();
    for (const auto& held : census) {
      const uint64_t key = held.second.key_hash;
      if (inbox_->owns(key) && !lines_.contains(key)) by_key[key].push_back(&held);
    }
    std::erase_if(blocked_, [&](uint64_t key) { return !lines_.contains(key); });

    Window window = survey().from_held;
    HeldEntries::Census wanted;
    std::map<uint64_t, size_t> expected;
    for (auto& [key, line] : by_key) {
      blocked_.insert(key);
      std::ranges::sort(line, {}, [](const auto* held) { return held->second.queued_at; });
      for (const auto* held : line) {
        if (held->second.state == State::dead || !window.has_room()) break;
        window.add(held->second.bytes);
        wanted.insert(*held);
        if (++expected[key] == most_resumed_of_one_key) break;
      }
    }
    for (auto& [key, line] : fetch(std::move(wanted))) {
      if (line.size() != expected[key]) continue;  // It changed meanwhile.
      if (line.size() == by_key[key].size()) blocked_.erase(key);
      lines_[key] = std::move(line);
    }
    next_look_ = Clock::now() + std::max(held_interval, (Clock::now() - started) * 4);
  }

  std::map<uint64_t, Line> fetch(HeldEntries::Census wanted) {
    std::map<uint64_t, Line> lines;
    shared_.held.fetch(std::move(wanted), [&](const std::string& slot, Entry entry) {
      entry.state = State::pending;
      Line& line = lines[stable_hash(entry.order_key)];
      line.push_back({std::move(entry), slot});
    });
    for (auto& [key, line] : lines) {
      std::ranges::sort(line, {}, [](const Item& item) { return item.entry.queued_at; });
    }
    return lines;
  }

  Shared& shared_;
  std::unique_ptr<Inbox> inbox_;
  std::map<uint64_t, Line> lines_;  // By the key's hash. None is empty.
  std::unordered_set<uint64_t> blocked_;
  TimePoint next_look_;
};

}  // namespace

std::unique_ptr<Consumer> consume_writes(Shared& shared) {
  return std::make_unique<WriteConsumer>(shared);
}

}  // namespace lockstep::queue::broker
