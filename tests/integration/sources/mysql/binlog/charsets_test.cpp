#include "integration/sources/mysql/binlog/columns.h"
#include "row/charset.h"

namespace lockstep::test {
namespace {

class Charsets : public ColumnTest {
 protected:
  /// Stores each value of `bytes`, an expression of the numbers n in `range`, that is a character.
  void store_characters(std::string_view charset, std::string_view bytes, std::string_view range) {
    sql("INSERT cs_{0} (c) SELECT GROUP_CONCAT(CONVERT(b USING {0}) SEPARATOR '') FROM"
        " (SELECT n, CAST({1} AS BINARY) b FROM numbers WHERE {2}) candidates"
        " WHERE CHAR_LENGTH(CONVERT(b USING {0})) = 1 AND HEX(CONVERT(b USING {0})) = HEX(b)"
        " GROUP BY n DIV 64",
        charset, bytes, range);
  }

  void store_all_characters(const std::string& charset, int max_bytes) {
    const auto converted = [&](std::string_view code_point) {
      return fmt::format("CONVERT(CONVERT(UNHEX(LPAD(HEX({}), 8, '0')) USING utf32) USING {})",
                         code_point, charset);
    };
    if (charset.starts_with("u") && charset != "ujis") {
      store_characters(charset, converted("n * 17"), "n % 16 = 0 OR n < 200");
      return;
    }
    store_characters(charset, "CHAR(n)", "n < 256");
    if (max_bytes >= 2) store_characters(charset, "CHAR(n)", "n >= 0x8000");
    if (max_bytes == 3) store_characters(charset, "CHAR(0x8F, n)", "n >= 0xA000");
    if (max_bytes == 4) {
      store_characters(charset, converted("n"), "n < 0xD800 OR n > 0xDFFF");
      store_characters(charset, converted("n * 17"), "n % 16 = 0");
    }
  }
};

// Unicode's own encodings are only sampled: they have no tables.
TEST_P(Charsets, EveryCharacterReadsAsSelectGivesIt) {
  run("CREATE TABLE bytes (n INT); CREATE TABLE numbers (n INT PRIMARY KEY);"
      "INSERT bytes WITH RECURSIVE s (n) AS (SELECT 0 UNION SELECT n + 1 FROM s WHERE n < 255)"
      " SELECT n FROM s; INSERT numbers SELECT a.n * 256 + b.n FROM bytes a, bytes b");
  const mysql::Result charsets =
      sql("SELECT character_set_name, maxlen FROM information_schema.character_sets");
  ASSERT_GE(charsets.rows.size(), 40);
  for (const mysql::Row& row : charsets.rows) {
    sql("CREATE TABLE cs_{0} (id SERIAL, c VARCHAR(64) CHARSET {0})", *row[0]);
  }
  SourceFixture source(server(), {{.table = "shop.cs_*", .keys = {"${@table}:${id}:${c}"}}});
  Keys expected;
  for (const mysql::Row& row : charsets.rows) {
    store_all_characters(*row[0], std::stoi(*row[1]));
    const mysql::Result stored = sql("SELECT id, c AS cs_{0} FROM cs_{0}", *row[0]);
    EXPECT_GE(stored.rows.size(), *row[1] == "1" ? 2 : 20) << *row[0];
    add_keys(stored, expected);
  }
  expect_keys(source.replay(), expected);
}

INSTANTIATE_TEST_SUITE_P(, Charsets,
                         testing::Values(Setting{Product::mariadb, false},
                                         Setting{Product::mysql_8_4, true}),
                         testing::PrintToStringParamName());

using Collations = ColumnTest;

TEST_P(Collations, EveryIdNamesItsCharacterSet) {
  const mysql::Result collations =
      sql("SELECT id, character_set_name, maxlen FROM information_schema.{}"
          " JOIN information_schema.character_sets USING (character_set_name)",
          mariadb() ? "collation_character_set_applicability" : "collations");
  ASSERT_GE(collations.rows.size(), 200);
  for (const mysql::Row& row : collations.rows) {
    const row::Charset* charset = row::charset_of_collation(std::stoi(*row[0]));
    ASSERT_NE(charset, nullptr) << *row[0];
    EXPECT_EQ(charset, row::find_charset(*row[1])) << *row[0];
    EXPECT_EQ(charset->max_bytes, std::stoi(*row[2])) << *row[1];
  }
}

INSTANTIATE_TEST_SUITE_P(, Collations,
                         testing::Values(Setting{Product::mariadb}, Setting{Product::mysql_8_0},
                                         Setting{Product::mysql_8_4}, Setting{Product::mysql_9}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::test
