#include "sources/messages/readers/intake.h"

#include <algorithm>

#include "base/errors.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "change/batch_builder.h"
#include "queue/broker/transport.h"
#include "sources/messages/formats/change_format.h"
#include "sources/messages/formats/patterns.h"

namespace lockstep::messages {
namespace {

// With the wrong format in the config every message is bad, and the queue must not fill.
constexpr size_t most_letters_a_minute = 100;
constexpr size_t kept_bytes = size_t{64} * 1024;
constexpr size_t max_cause_bytes = 500;

}  // namespace

Intake::Intake(const BrokerSourceOptions& options, const rules::RuleSet& rules,
               const std::vector<mysql::Options>& databases, queue::Store& queue)
    : rules_(rules),
      type_sweeps_(random_token(4)),
      types_(rules, databases, std::bind_front(&Intake::sweep_outdated, this)),
      queue_(queue) {
  if (databases.empty()) {
    teach_patterns(rules, options.messages);
    warn_of_wide_sweeps(rules, options.messages);
  }
  if (!options.format) return;
  foreign_.emplace(*options.format, rules, options.messages,
                   std::bind_front(&ColumnTypes::find, &types_));
}

bool Intake::open(const std::stop_token& stop) {
  types_.open(stop);
  return !stop.stop_requested();
}

std::unique_ptr<MessageReader> Intake::make_reader() const {
  return foreign_ ? make_foreign_reader(*foreign_) : make_change_reader(rules_);
}

void Intake::take(MessageReader& reader, std::string_view message, change::Batch& batch,
                  const std::function<std::string()>& place) {
  try {
    reader.read(message, batch);
  } catch (const Error& error) {
    const std::string where = place();
    const std::string cause = fmt::format(
        "{}: {}", where, printable(std::string_view(error.what()).substr(0, max_cause_bytes)));
    change::request_sweep(batch, rules::SweepCause::bad_event, rules_.all_rules(), cause);
    keep_dead_letter(message, where, cause);
  }
}

// The sweep is what keeps the cache right, so a letter that cannot be kept holds nothing up.
void Intake::keep_dead_letter(std::string_view message, const std::string& place,
                              const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (Clock::now() >= minute_ends_at_) {
    minute_ends_at_ = Clock::now() + 1min;
    letters_this_minute_ = 0;
  }
  if (++letters_this_minute_ > most_letters_a_minute) return;
  if (letters_this_minute_ == most_letters_a_minute) {
    log::warn("so many messages are bad that no more are kept this minute: check [source] format");
  }
  // A replay meets the message again, and gives it the same id. The place before the body keeps it
  // from ever passing for a message of the queue.
  const std::string body = place + "\n" + std::string(message.substr(0, kept_bytes));
  const queue::Entry letter{.id = fmt::format("source-{:016x}", queue::broker::stable_hash(body)),
                            .state = queue::State::dead,
                            .queued_at = WallClock::now(),
                            .cause = cause,
                            .body = body};
  try {
    queue_.keep_dead_letter(letter);
    log::warn("message {} became a dead letter: {}", letter.id, cause);
  } catch (const Error& error) {
    letters_this_minute_ = most_letters_a_minute;
    log::warn("{}; it cannot be kept as a dead letter: {}", cause, error.what());
  }
}

void Intake::prepare(const change::Batch& batch, const std::stop_token& stop) {
  if (std::ranges::count(batch.sweeps, rules::SweepCause::ddl, &change::SweepRequest::cause) == 0)
    return;
  types_.read_again(stop);
}

void Intake::sweep_outdated(const mysql::TableName& table) {
  const std::string reason =
      fmt::format("a key column of {} has changed its type", printable(table.text()));
  log::info("{}, so its keys are to be swept", reason);
  type_sweeps_.add({rules::SweepCause::ddl, rules_.rules_for(table.schema, table.table), reason});
}

}  // namespace lockstep::messages
