#include "sources/messages/formats/message_reader.h"

#include "change/batch_builder.h"
#include "sources/messages/formats/reader.h"

namespace lockstep::messages {
namespace {

class ForeignReader : public MessageReader {
 public:
  explicit ForeignReader(const Reader& reader) : reader_(reader) {}

  void read(std::string_view message, change::Batch& batch) override {
    const Outcome outcome = reader_.read(message, batch.keys);
    for (const change::SweepRequest& sweep : outcome.sweeps) {
      change::request_sweep(batch, sweep.cause, sweep.rules, sweep.reason);
    }
    batch.rows += outcome.rows;
    if (outcome.committed_at) batch.committed_at = outcome.committed_at;
  }

 private:
  const Reader& reader_;
};

}  // namespace

std::unique_ptr<MessageReader> make_foreign_reader(const Reader& reader) {
  return std::make_unique<ForeignReader>(reader);
}

}  // namespace lockstep::messages
