// Decodes whole binlog files. With LOCKSTEP_RECORD=tests/fuzz/seeds/decoder it also saves them, as
// the fuzzer's seeds and the unit tests' input.

#include <fstream>

#include "integration/sources/mysql/binlog/columns.h"
#include "sources/mysql/client/server_state.h"
#include "support/binlog_transcript.h"

namespace lockstep::test {
namespace {

class Recording : public ColumnTest {
 protected:
  /// The transcript of a file that holds just these statements.
  std::string record(std::string_view name, std::string_view statements, bool checksums = false) {
    sql("SET GLOBAL binlog_checksum = {}", checksums ? "CRC32" : "NONE");
    run("FLUSH BINARY LOGS");
    run(statements);
    mysql::Connection connection(root_at(server().address()));
    const binlog::FilePosition end = mysql::read_log_end(connection);
    const std::string file =
        lab::read_file(server().folder().file("data/" + end.file)).substr(0, end.offset);
    const std::string gtids =
        sql("SELECT @@{}", mariadb() ? "gtid_binlog_pos" : "global.gtid_executed").text();
    run("SET GLOBAL binlog_checksum = CRC32");
    if (const char* folder = getenv("LOCKSTEP_RECORD")) {
      std::ofstream(fmt::format("{}/{}-{}", folder, mariadb() ? "mariadb" : "mysql", name)) << file;
    }

    binlog::Decoder decoder(false);
    Transcript transcript;
    for (const std::string_view event : split_events(file)) decoder.decode(event, transcript);
    EXPECT_EQ(decoder.position().offset, end.offset);
    EXPECT_FALSE(decoder.in_transaction());
    EXPECT_EQ(transcript.gtids.text(), binlog::GtidSet::parse(gtids).text());
    return transcript.text;
  }
};

TEST_P(Recording, EveryKindOfColumn) {
  run("CREATE TABLE t (a TINYINT, b SMALLINT UNSIGNED, c MEDIUMINT, d BIGINT, e DECIMAL(20, 10),"
      " f FLOAT, g BIT(9), h YEAR, i DATE, j TIME(3), k DATETIME(6), l TIMESTAMP(1) NULL,"
      " m CHAR(3) CHARSET gbk, n VARCHAR(99) CHARSET utf16, o BINARY(2), p TEXT CHARSET ujis,"
      " q ENUM('x', 'é') CHARSET latin1, r SET('y', 'z'), s POINT, json JSON)");
  EXPECT_EQ(
      record("types",
             "INSERT t VALUES (-1, 2, -3, 4, -5.5, 6, 257, 2026, '2026-01-02', '-1:2:3.4',"
             " '2026-01-02 03:04:05.6', '2026-01-02 03:04:05.6', '杭', '😀', 'ab', '州', 2, 3,"
             R"( NULL, '{"b": {"c": "\\u00e9"}, "a": [true, 1.5]}'))"),
      "begin\nt +-1|2|-3|4|-5.5000000000|?|257|2026|2026-01-02|-01:02:03.400|"
      "2026-01-02 03:04:05.600000|2026-01-02 03:04:05.6|杭|😀|ab|州|é|y,z||1.5\ncommit\n");
}

TEST_P(Recording, RowsWithChecksums) {
  run("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9))");
  EXPECT_EQ(
      record("checksums",
             "BEGIN; INSERT t VALUES (1, 'a'), (2, 'b'); UPDATE t SET name = 'c' WHERE id = 1;"
             "COMMIT; DELETE FROM t WHERE id = 2",
             true),
      "begin\nt +1|a\nt +2|b\nt -1|a +1|c\ncommit\nbegin\nt -2|b\ncommit\n");
}

TEST_P(Recording, Xa) {
  run("CREATE TABLE t (id INT); SET GLOBAL binlog_row_metadata = DEFAULT");
  EXPECT_EQ(record("xa",
                   "XA START 'a', 'b', 7; INSERT t VALUES (1); XA END 'a', 'b', 7;"
                   "XA PREPARE 'a', 'b', 7; XA COMMIT 'a', 'b', 7;"
                   "XA START 'c'; INSERT t VALUES (2); XA END 'c'; XA PREPARE 'c'; XA ROLLBACK 'c';"
                   "XA START 'd'; INSERT t VALUES (3); XA END 'd'; XA COMMIT 'd' ONE PHASE"),
            fmt::format("begin a\nt +1\nxa_prepare\nbegin a\nxa_commit\n"
                        "begin c\nt +2\nxa_prepare\nbegin c\nxa_rollback\n"
                        "begin{}\nt +3\ncommit\n",
                        mariadb() ? "" : " d"));
}

TEST_P(Recording, Statements) {
  run("CREATE TABLE t (id SERIAL, n INT); CREATE TABLE m (n INT) ENGINE MyISAM");
  EXPECT_EQ(record("statements",
                   "SET NAMES latin1;ALTER TABLE t COMMENT '\xE9'; INSERT m VALUES (1);"
                   "SET binlog_format = STATEMENT, @n = 1;INSERT t (n) VALUES (@n + RAND())"),
            "begin\nstandalone ALTER TABLE t COMMENT 'é'\ncommit\nbegin\nm +1\ncommit\n"
            "begin\nquery INSERT t (n) VALUES (@n + RAND())\ncommit\n");
}

TEST_P(Recording, Compression) {
  const std::string name(300, 'a');
  sql("CREATE TABLE t (name TEXT {})", mariadb() ? "COMPRESSED" : "");
  run(mariadb() ? "SET GLOBAL log_bin_compress = ON, log_bin_compress_min_len = 10"
                : "SET binlog_transaction_compression = ON");
  EXPECT_EQ(record("compressed", "INSERT t VALUES (REPEAT('a', 300));TRUNCATE TABLE t"),
            "begin\nt +" + name + "\ncommit\nbegin\nstandalone TRUNCATE TABLE t\ncommit\n");
  if (mariadb()) run("SET GLOBAL log_bin_compress = OFF");
}

using MariadbRecording = Recording;
using MysqlRecording = Recording;

TEST_P(MariadbRecording, LoadDataAsAStatement) {
  run("CREATE TABLE t (n INT); SET binlog_format = STATEMENT");
  const std::string rows = server().folder().write("data/shop/rows", "1\n");
  EXPECT_THAT(record("load", "LOAD DATA INFILE 'rows' INTO TABLE t"),
              testing::MatchesRegex("begin\nquery LOAD DATA .* INTO TABLE `t` .*\ncommit\n"));
  std::filesystem::remove(rows);
}

TEST_P(MariadbRecording, OldTimeFormatsInAnotherDomain) {
  run("SET GLOBAL mysql56_temporal_format = OFF;"
      "CREATE TABLE t (a TIME, b DATETIME, c TIMESTAMP NULL);"
      "SET GLOBAL mysql56_temporal_format = ON, SESSION gtid_domain_id = 9");
  EXPECT_EQ(record("old-times", "INSERT t VALUES ('-1:2:3', '2026-01-02', '2026-01-03')"),
            "begin\nt +-01:02:03|2026-01-02 00:00:00|2026-01-03 00:00:00\ncommit\n");
}

TEST_P(MysqlRecording, TagsAndJsonEdits) {
  run("CREATE TABLE t (j JSON); SET binlog_row_value_options = PARTIAL_JSON;"
      "INSERT t VALUES (JSON_OBJECT('a', JSON_ARRAY('long enough to edit', 2.5, DATE "
      "'2026-01-02')));"
      "SET gtid_next = 'AUTOMATIC:Tag_1'");
  EXPECT_EQ(record("tags-and-edits", "UPDATE t SET j = JSON_REMOVE(j, '$.a[0]')"),
            "begin\nt -2.5 +2026-01-02\ncommit\n");
  EXPECT_EQ(record("previous-tags", "UPDATE t SET j = JSON_SET(j, '$.a[1]', 7)"),
            "begin\nt -2026-01-02 +7\ncommit\n");
}

INSTANTIATE_TEST_SUITE_P(, Recording,
                         testing::Values(Setting{Product::mariadb, true},
                                         Setting{Product::mysql_8_4, true}),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, MariadbRecording, testing::Values(Setting{Product::mariadb, true}));
INSTANTIATE_TEST_SUITE_P(, MysqlRecording, testing::Values(Setting{Product::mysql_8_4, true}));

}  // namespace
}  // namespace lockstep::test
