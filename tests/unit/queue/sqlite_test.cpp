// The file itself. tests/integration/queue holds what SQLite shares with the brokers.
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "lab/servers/files.h"
#include "queue/sqlite/database.h"
#include "queue/store.h"

namespace lockstep::queue {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class QueueFile : public testing::Test {
 protected:
  void expect_refusal(const std::string& reason) {
    EXPECT_THAT([&] { open_sqlite_queue(path_); }, ThrowsMessage<Error>(HasSubstr(reason)));
  }

  lab::TempFolder folder_;
  std::string path_ = folder_.file("queue.db");
};

/// Makes writes fail as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST_F(QueueFile, OtherFilesAreLeftAsTheyAre) {
  const std::string notes(2000, 'n');
  folder_.write("queue.db", notes);
  expect_refusal("not a database");
  EXPECT_EQ(lab::read_file(path_), notes);

  path_ = folder_.file("other.db");
  sqlite::Database(path_).turn().script("CREATE TABLE mine (a)");
  expect_refusal("another program's");
}

TEST_F(QueueFile, ANewerFormatAndAMissingFolderAreNamed) {
  open_sqlite_queue(path_);
  sqlite::Database(path_).turn().script("PRAGMA user_version = 2");
  expect_refusal("format version 2");
  path_ = folder_.file("missing/queue.db");
  expect_refusal("folder must exist");
}

TEST_F(QueueFile, ManyCreateAndFillItAtOnce) {
  {
    std::vector<std::jthread> producers(4);
    for (std::jthread& producer : producers) {
      producer = std::jthread([&] {
        const auto queue = open_sqlite_queue(path_);
        for (int i = 0; i < 10; ++i) queue->store().push(Deletes{{{"k"}}});
      });
    }
  }
  EXPECT_EQ(open_sqlite_queue(path_)->store().stats().depth, 40);
}

TEST_F(QueueFile, AFullDiskFailsThePushAndLosesNothing) {
  const auto queue = open_sqlite_queue(path_);
  const Deletes large{{{std::string(100'000, 'k')}}};
  uint64_t accepted = 0;
  std::optional<Error> failure;
  for (const FileSizeLimit limit(1 << 20); !failure && accepted < 100;) {
    try {
      queue->store().push(large);
      ++accepted;
    } catch (const Error& error) {
      failure = error;
    }
  }
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->kind(), Error::Kind::unavailable);
  EXPECT_THAT(failure->what(), HasSubstr("free space"));
  queue->store().push(large);
  EXPECT_EQ(open_sqlite_queue(path_)->store().stats().depth, accepted + 1);
}

}  // namespace
}  // namespace lockstep::queue
