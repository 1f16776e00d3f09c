#include "sources/mysql/statements/migration.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "rules/rule.h"
#include "sources/mysql/statements/statement.h"

namespace lockstep::statements {
namespace {

const std::vector<Column> abc{
    {"a", "int"}, {"b", "varchar(9)", "latin1", "latin1_bin"}, {"c", "int"}};

std::optional<Difference> alter(Migration& migration, const std::string& clauses) {
  const std::string sql = "ALTER TABLE t " + clauses;
  const std::optional<Alteration> alteration = effect_of({"d", sql, true}).alteration;
  return alteration ? migration.apply(*alteration) : std::nullopt;
}

/// The columns afterwards, and behind a bar those that plainly differ. "?" if it must sweep.
std::string after(std::initializer_list<std::string> statements) {
  Migration migration(abc);
  std::set<std::string> different;
  for (const std::string& clauses : statements) {
    std::optional<Difference> difference = alter(migration, clauses);
    if (!difference) return "?";
    different.merge(difference->columns);
    if (difference->reordered) different.insert("*");
  }
  std::vector<std::string> words;
  for (const row::Column& column : migration.columns()) words.push_back(column.name);
  words.emplace_back("|");
  words.insert(words.end(), different.begin(), different.end());
  return join(words, " ");
}

TEST(Migration, ClausesTellWhichColumnsComeGoAndMove) {
  for (const auto& [clauses, expected] : std::vector<std::pair<std::string, std::string>>{
           {"ADD x INT", "a b c x | x"},
           {"ADD COLUMN `x y` DECIMAL(5,2) COMMENT 'first, after c' AFTER A", "a x y b c | x y"},
           {"ADD x INT FIRST, ADD y INT AFTER x", "x y a b c | x y"},
           {"ADD (x INT, y ENUM('a','b'), KEY (x, y))", "a b c x y | x y"},
           {"ADD COLUMN IF NOT EXISTS a TEXT FIRST, DROP IF EXISTS x", "a b c |"},
           {"ADD `index` INT, ADD INDEX (a)", "a b c index | index"},
           {"DROP b", "a c | b"},
           {"DROP COLUMN c, ADD c INT", "a b c | c"},
           {"CHANGE a c INT, CHANGE c a INT", "c b a | a c"},
           {"RENAME COLUMN a TO Ärger, ADD x INT AFTER ärger", "Ärger x b c | a x ärger"},
           {"CHANGE a A INT", "A b c | a"},
           {"MODIFY c INT FIRST", "c a b | *"},
           {"MODIFY c INT AFTER b", "a b c |"},
           {"MODIFY a BIGINT, ADD PRIMARY KEY USING BTREE (a, b(3) DESC)", "a b c |"},
           {"ALTER a SET DEFAULT (1 + 2), ALTER COLUMN b DROP DEFAULT", "a b c |"},
           {"ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE utf8mb4_bin, FORCE", "a b c |"},
           {"DROP FOREIGN KEY f, DROP CONSTRAINT g, DROP PRIMARY KEY", "a b c |"},
       }) {
    EXPECT_EQ(after({clauses}), expected) << clauses;
  }
}

TEST(Migration, WhatIsNotUnderstoodOrDoesNotFitMustSweep) {
  for (const char* clauses :
       {"ADD x INT, ENGINE = BLACKHOLE", "ADD x INT, RENAME TO u", "DROP PARTITION a",
        "TRUNCATE PARTITION p", "ADD SYSTEM VERSIONING", "DROP SYSTEM VERSIONING",
        "ADD PERIOD FOR p (a, c)", "IMPORT TABLESPACE", "COMMENT 'x' UNION = (u)", "ADD a INT",
        "DROP x", "ADD x INT AFTER y", "RENAME COLUMN a TO b", "DROP a, MODIFY a INT",
        "DROP a, ADD IF NOT EXISTS a INT", "ADD x INT)", "MODIFY t.a INT"}) {
    EXPECT_EQ(after({clauses}), "?") << clauses;
  }
}

TEST(Migration, WhatNoLaterDefinitionShowsCountsAsChanged) {
  EXPECT_EQ(after({"DROP c", "ADD c INT"}), "a b c | c");
  EXPECT_EQ(after({"MODIFY a TINYINT", "MODIFY a INT"}), "a b c | a");
  EXPECT_EQ(after({"ADD PRIMARY KEY (a)", "DROP PRIMARY KEY, MODIFY a INT NULL"}), "a b c | a");
  EXPECT_EQ(after({"CONVERT TO CHARSET ascii", "CONVERT TO CHARSET latin1"}), "a b c | b");
}

TEST(Migration, TheLaterDefinitionTellsTheRest) {
  std::vector<Column> table = abc;
  table.push_back({.name = "g", .type = "int", .generated = true, .expression = "`h` + 1"});
  table.push_back({.name = "h", .type = "int", .generated = true, .expression = "abs(`B`)"});
  Migration migration(table);
  ASSERT_TRUE(alter(migration, "MODIFY a BIGINT, MODIFY b VARCHAR(20)").value().empty());
  table[0].type = "bigint";
  table[1].type = "varchar(20)";
  EXPECT_TRUE(migration.conclude(table).value().empty());
  table[1].collation = "latin1_swedish_ci";
  EXPECT_THAT(migration.conclude(table).value().columns, testing::ElementsAre("b", "g", "h"));
  std::swap(table[0], table[2]);
  EXPECT_FALSE(migration.conclude(table));
}

TEST(Migration, OnlyAWiderTypeOfTheSameKindKeepsValues) {
  using Types = std::vector<std::pair<std::string, std::string>>;
  for (const auto& [from, to] : Types{{"int(11)", "bigint(20)"},
                                      {"int unsigned", "bigint unsigned"},
                                      {"varchar(100)", "varchar(101)"},
                                      {"varchar(255)", "text"},
                                      {"text", "longtext"},
                                      {"varbinary(255)", "blob"},
                                      {"char(2)", "char(3)"},
                                      {"decimal(8,2)", "decimal(10,2)"},
                                      {"enum('a','b')", "enum('a','b','c')"},
                                      {"datetime(6)", "datetime(6)"}}) {
    EXPECT_TRUE(keeps_values({.type = from}, {.type = to})) << from << " to " << to;
    EXPECT_EQ(keeps_values({.type = to}, {.type = from}), from == to) << to << " to " << from;
  }
  for (const auto& [from, to] : Types{{"int", "bigint unsigned"},
                                      {"tinyint(1)", "int"},
                                      {"int(4) unsigned zerofill", "int(6) unsigned zerofill"},
                                      {"varchar(100)", "tinytext"},
                                      {"varchar(9)", "char(20)"},
                                      {"binary(2)", "binary(3)"},
                                      {"decimal(8,2)", "decimal(10,3)"},
                                      {"enum('a','b')", "enum('b','a','c')"},
                                      {"enum('a')", "enum('a'',''b')"},
                                      {"enum('?')", "enum('?')"},
                                      {"datetime", "datetime(6)"},
                                      {"float", "double"}}) {
    EXPECT_FALSE(keeps_values({.type = from}, {.type = to})) << from << " to " << to;
  }
  EXPECT_TRUE(keeps_values({.auto_increment = true}, {.nullable = true}));
  EXPECT_FALSE(keeps_values({.nullable = true}, {}));
  EXPECT_FALSE(keeps_values({}, {.auto_increment = true}));
  EXPECT_FALSE(keeps_values({}, {.invisible = true}));
}

TEST(Migration, ReachesTheRulesThatReadAColumnAndAdvisesOneThatNamesNone) {
  const auto rule = [](rules::RuleSpec spec) {
    spec.table = "d.t";
    spec.keys = {"k:${A}"};
    return rules::Rule(std::move(spec), 0);
  };
  const rules::Rule all = rule({});
  const std::vector<row::Column> columns = Migration(abc).columns();
  const Difference b{{"b"}};
  EXPECT_TRUE(b.reaches(all));
  EXPECT_TRUE(b.reaches(rule({.columns = {"B"}})));
  EXPECT_FALSE(b.reaches(rule({.columns = {"c"}})));
  EXPECT_FALSE(b.reaches(rule({.reads = {{"c"}}})));
  EXPECT_TRUE(Difference{{"a"}}.reaches(rule({.columns = {"c"}})));
  EXPECT_TRUE(Difference{.reordered = true}.reaches(all));
  EXPECT_THAT(b.advice_for(all, columns), testing::HasSubstr(R"(columns = ["a", "c"] would have)"));
  EXPECT_EQ(Difference{{"a"}}.advice_for(all, columns), "") << "the key's own column";
}

}  // namespace
}  // namespace lockstep::statements
