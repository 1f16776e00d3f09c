#include "lab/servers/process.h"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>
#include <set>

#include "lab/servers/loopback.h"
#include "support/eventually.h"

namespace lockstep::lab {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// The letter of its state in /proc. An orphan's zombie may linger, so it counts as gone.
char state_of(pid_t pid) {
  const std::string stat = read_file("/proc/" + std::to_string(pid) + "/stat");
  return stat.empty() ? 'Z' : stat.at(stat.rfind(')') + 2);
}

TEST(Process, PassesWordsInputAndEnvironmentAsTheyAre) {
  EXPECT_EQ(run({{"printf", "%s|", "$HOME; *", ""}}), "$HOME; *||");
  EXPECT_EQ(run({.words = {"cat"}, .input = std::string("a\0b", 3)}), std::string("a\0b", 3));
  EXPECT_EQ(run({.words = {"printenv", "PATH"}, .environment = {"PATH=a b"}}), "a b\n");
  EXPECT_EQ(Process({.words = {"printenv", "PATH"}, .environment = {"PATH"}}).wait(), 1);
}

TEST(Process, AFailureQuotesTheOutput) {
  const auto fail = [] { run({{"sh", "-c", "echo why >&2; exit 3"}}); };
  EXPECT_THAT(fail, ThrowsMessage<std::exception>(AllOf(HasSubstr("code 3"), HasSubstr("why"))));
  EXPECT_THAT([] { run({{"no-such-program"}}); },
              ThrowsMessage<std::exception>(HasSubstr("cannot find the program no-such-program")));
}

TEST(Process, CanBePausedAndStillStopped) {
  Process process({{"sleep", "600"}});
  process.pause();
  EXPECT_EQ(state_of(process.pid()), 'T');
  EXPECT_THROW(process.wait(1ms), std::exception);
  EXPECT_EQ(process.stop(), 128 + SIGTERM);
}

TEST(Process, OutlivesTheThreadThatStartedIt) {
  std::optional<Process> process;
  std::thread([&] {
    process.emplace(Command{{"sh", "-c", "echo up; exec sleep 600"}});
    process->wait_until([&] { return !process->out().empty(); }, "start");
  }).join();
  EXPECT_EQ(process->stop(), 128 + SIGTERM);
}

TEST(Process, DiesWithAParentThatIsKilled) {
  const TempFolder folder;
  const pid_t parent = fork();
  if (parent == 0) {
    setenv("TMPDIR", folder.path().c_str(), 1);
    const Process child({{"sh", "-c", "echo up; exec sleep 600"}});
    child.wait_until([&] { return !child.out().empty(); }, "start");
    folder.write("pid", std::to_string(child.pid()));
    raise(SIGKILL);
  }
  waitpid(parent, nullptr, 0);
  const pid_t child = std::stoi(read_file(folder.file("pid")));
  EXPECT_TRUE(test::eventually([&] { return state_of(child) == 'Z'; }));
}

TEST(Port, NoTwoShareANumberThoughNobodyListens) {
  const std::vector<Port> ports(500);  // By chance alone, a dozen pairs would.
  std::set<uint16_t> numbers;
  for (const Port& port : ports) numbers.insert(port.number());
  EXPECT_EQ(numbers.size(), ports.size());
}

}  // namespace
}  // namespace lockstep::lab
