// The input is a binlog file. It is also tried as the texts that servers send: a column's type and
// a GTID set. tests/integration/sources/mysql/binlog/recording_test.cpp makes the binlog seeds.

#include <cstdlib>

#include "lockstep/error.h"
#include "sources/mysql/binlog/schema.h"
#include "support/binlog_transcript.h"

namespace {

using namespace lockstep;

class Reader : public test::Transcript {
 public:
  std::unique_ptr<binlog::TableHandler> on_table(const row::Table& logged) override {
    std::string why_not;
    return Transcript::on_table(binlog::match_columns(logged, current_, why_not).value_or(logged));
  }

 private:
  std::vector<row::Column> current_ = {row::describe_column("id", "int(5) zerofill", "")};
};

template <typename Action>
void expect_only_errors(Action action) {
  try {
    action();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

void check_round_trip(const binlog::GtidSet& gtids) {
  if (!gtids.contains(gtids)) std::abort();
  const std::string text = gtids.text();
  if (binlog::GtidSet::parse(text).text() != text) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  binlog::Decoder decoder(false);
  Reader reader;
  for (const std::string_view event : test::split_events(input)) {
    // A copy of the exact size, so that a read past the event's end is seen.
    const std::vector<char> copy(event.begin(), event.end());
    expect_only_errors([&] { decoder.decode({copy.data(), copy.size()}, reader); });
    reader.text.clear();
  }
  check_round_trip(reader.gtids);

  row::describe_column("c", input, "utf8mb4");
  expect_only_errors([&] { reader.gtids = binlog::GtidSet::parse(input); });
  check_round_trip(reader.gtids);
  return 0;
}
