#include "daemon/broker/message_reader.h"

#include "change/sweep_requests.h"
#include "sources/messages/formats/reader.h"

namespace lockstep::daemon {
namespace {

class ForeignReader : public MessageReader {
 public:
  explicit ForeignReader(const messages::Reader& reader) : reader_(reader) {}

  void read(std::string_view message, change::Batch& batch) override {
    const messages::Outcome outcome = reader_.read(message, batch.keys);
    for (const messages::Sweep& sweep : outcome.sweeps) {
      change::request_sweep(batch, sweep.cause, sweep.rules, sweep.reason);
    }
    batch.rows += outcome.rows;
    if (outcome.committed_at) batch.committed_at = outcome.committed_at;
  }

 private:
  const messages::Reader& reader_;
};

}  // namespace

std::unique_ptr<MessageReader> make_foreign_reader(const messages::Reader& reader) {
  return std::make_unique<ForeignReader>(reader);
}

}  // namespace lockstep::daemon
