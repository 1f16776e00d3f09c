#include "queue/broker/receipts.h"

#include <algorithm>
#include <array>

#include "base/fields.h"
#include "base/log.h"

namespace lockstep::queue::broker {
namespace {

constexpr std::string_view receipt_format = "lockstep-receipt";
constexpr int receipt_version = 1;
constexpr std::array<std::string_view, 4> outcome_names{"pending", "done", "dead", "dropped"};

}  // namespace

void Receipts::add(const Entry& entry, Outcome outcome) {
  by_producer_[std::string(producer_of(entry.id))].emplace_back(entry.id, outcome);
}

void Receipts::send(Transport& transport) const {
  std::vector<Record> records;
  for (const auto& [producer, outcomes] : by_producer_) {
    FieldWriter out;
    out.text(receipt_format).number(receipt_version);
    for (const auto& [id, outcome] : outcomes) {
      out.text(id).text(outcome_names.at(static_cast<size_t>(outcome)));
    }
    records.push_back({producer, out.take()});
  }
  if (!records.empty()) transport.publish(Channel::receipts, records);
}

Outcome Outcomes::of(const Ticket& ticket) {
  const std::scoped_lock lock(mutex_);
  if (const Outcome* outcome = find(ticket.id)) return *outcome;
  throw invalid(
      "a broker tells the outcome only of the last {} tickets that this Queue issued, "
      "and {} is not one",
      remembered, printable(ticket.id));
}

// Receipts come from many processes, and a message may run twice: a late one must not undo an end.
void Outcomes::note(std::string_view id, Outcome outcome) {
  const std::scoped_lock lock(mutex_);
  Outcome* known = find(id);
  if (known == nullptr || *known == Outcome::done) return;
  if (*known != Outcome::dropped || outcome == Outcome::done) *known = outcome;
}

void Outcomes::read(const Record& receipt) {
  if (receipt.key != producer_.name()) return;
  try {
    FieldReader in(receipt.value);
    in.expect_format(receipt_format, receipt_version);
    while (!in.at_end()) {
      const std::string_view id = in.text("id");
      const auto* name = std::ranges::find(outcome_names, in.text("outcome"));
      if (name != outcome_names.end()) note(id, static_cast<Outcome>(name - outcome_names.begin()));
    }
  } catch (const Error& error) {
    log::warn("skipped a receipt: {}", error.what());
  }
}

Outcome* Outcomes::find(std::string_view id) {
  const std::optional<uint64_t> serial = producer_.serial_of(id);
  const uint64_t issued = producer_.issued();
  if (!serial || issued - *serial > remembered) return nullptr;
  ring_.resize(std::min(issued, remembered));
  known_ = std::max(known_, issued - ring_.size());
  for (; known_ < issued; ++known_) ring_[known_ % remembered] = Outcome::pending;
  return &ring_[*serial % remembered];
}

}  // namespace lockstep::queue::broker
