#include "sources/mysql/position/progress.h"

#include <gmock/gmock.h>

namespace lockstep::position {
namespace {

using binlog::FilePosition;
using Finding = Progress::Finding;

Bookmark read(std::string_view text) { return Bookmark::parse(text).value(); }

TEST(Bookmark, KeepsItsText) {
  for (const char* text : {"binlog/1 7 0-7-12,1-8-3 1700000000 4096 my bin.000003",
                           "binlog/1 3e11fa47-71ca-11e1-9e33-c80aa9429562 - 0 4 binlog.000001"}) {
    EXPECT_EQ(read(text).text(), text);
  }
  for (const char* text : {"", "binlog/2 7 - 1 4 b.1", "binlog/1 7 - 1 4", "binlog/1 7 x 1 4 b.1",
                           "binlog/1 7 - 1 4294967296 b.1"}) {
    EXPECT_FALSE(Bookmark::parse(text)) << text;
  }
}

TEST(Bookmark, CoversOnlyWhatFollowsInTheSameBinlog) {
  const Bookmark here = read("binlog/1 7 - 100 500 b.000002");
  EXPECT_TRUE(here.covers(here));
  EXPECT_TRUE(here.covers(read("binlog/1 7 - 100 501 b.000002")));
  EXPECT_TRUE(here.covers(read("binlog/1 7 - 100 4 b.000003")));
  for (const char* other : {"7 - 100 499 b.000002", "7 - 90 900 b.000001", "8 - 100 501 b.000002",
                            "7 - 101 501 b.000002", "7 - 90 4 b.000003", "7 - 200 4 c.000003"}) {
    EXPECT_FALSE(here.covers(read(std::string("binlog/1 ") + other))) << other;
  }
}

class Stream : public testing::Test {
 protected:
  Bookmark bookmark = read("binlog/1 7 - 100 500 b.1");
  const FilePosition start = bookmark.at;
  const binlog::Format first{.created_at = 100};
  const binlog::Format restarted{.created_at = 200, .server_started = true};
};

TEST_F(Stream, AStartWithoutAStopIsACrash) {
  Progress progress(bookmark, "7");
  EXPECT_EQ(progress.on_format(first, start), Finding::none);
  progress.on_stop();
  progress.on_heartbeat({"b.1", 523});
  progress.on_heartbeat({"b.1", 523});
  EXPECT_EQ(bookmark.at, start) << "a later stream must see the stop too";
  EXPECT_EQ(progress.on_format(restarted, {"b.2", 256}), Finding::none);
  EXPECT_EQ(progress.on_format(restarted, {"b.3", 256}), Finding::crash);
  EXPECT_EQ(bookmark.text(), "binlog/1 7 - 200 256 b.3");
}

TEST_F(Stream, AFileOfAnotherAgeIsNoticed) {
  EXPECT_EQ(Progress(bookmark, "7").on_format(restarted, start), Finding::replaced_file);
}

TEST_F(Stream, TheBookmarkWaitsOutOffsetsPast4Gb) {
  Progress progress(bookmark, "7");
  EXPECT_EQ(progress.on_format(first, start), Finding::none);
  progress.on_end(std::nullopt, {"b.1", 5'000'000'000});
  EXPECT_EQ(bookmark.at, start);
  EXPECT_EQ(progress.on_format({.created_at = 101}, {"b.2", 256}), Finding::none);
  EXPECT_EQ(bookmark.at, (FilePosition{"b.2", 256}));
}

TEST_F(Stream, OnAnotherServerTheBookmarkMovesOnlyToAKnownBoundary) {
  Progress progress(bookmark, "8");
  EXPECT_EQ(progress.on_format(restarted, {"c.9", 256}), Finding::none);
  progress.on_heartbeat({"c.9", 700});
  progress.on_heartbeat({"c.9", 900});
  EXPECT_EQ(bookmark.server, "7");
  progress.on_heartbeat({"c.9", 900});
  EXPECT_EQ(bookmark.text(), "binlog/1 8 - 200 900 c.9");
}

TEST(StallCheck, AStreamIsStalledIfItStaysShortOfTheEndOrIsPastIt) {
  StallCheck check;
  const auto stalled = [&](uint64_t stream, uint64_t end) {
    return check.is_stalled({"b.1", stream}, [=] { return FilePosition{"b.1", end}; });
  };
  for (int i = 0; i < 3 * StallCheck::patience; ++i) EXPECT_FALSE(stalled(100 + i, 900));
  for (int i = 0; i < 3 * StallCheck::patience; ++i) EXPECT_FALSE(stalled(900, 900));
  for (int i = 1; i < StallCheck::patience; ++i) EXPECT_FALSE(stalled(900, 950));
  EXPECT_TRUE(stalled(900, 950));
  EXPECT_FALSE(stalled(950, 950));
  EXPECT_TRUE(stalled(950, 200));
}

}  // namespace
}  // namespace lockstep::position
