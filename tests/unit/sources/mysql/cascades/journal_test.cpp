#include "sources/mysql/cascades/logic/journal.h"

#include <gmock/gmock.h>

#include "sources/mysql/cascades/build_graph.h"

namespace lockstep::cascades {
namespace {

using binlog::Change;
using testing::ElementsAre;
using testing::IsEmpty;

const TableName child_table{"s", "child"};
const TableName parent_table{"s", "parent"};
const TimePoint long_ago = TimePoint() + 1s;

binlog::FilePosition at(uint64_t offset) { return {"log.000001", offset}; }

/// parent (id) and child (id, parent), both of TINYINTs, and a journal that follows them.
class CascadeJournal : public testing::Test {
 protected:
  CascadeJournal() {
    const std::vector<rules::ColumnFacts> facts{{"id"}, {"parent"}};
    const std::vector<mysql::ForeignKey> keys{{{"parent"},
                                               parent_table,
                                               {"id"},
                                               mysql::ForeignKey::Action::cascade,
                                               mysql::ForeignKey::Action::cascade}};
    graph_ = std::make_shared<Graph>(
        build_graph(rules, {{child_table, {columns_, facts, keys}},
                            {parent_table, {std::span(columns_).first(1), facts}}}));
  }

  /// Each image is a byte of NULL bits and then the values.
  std::shared_ptr<Event> event(const TableName& table, Change change, const std::string& images,
                               const Stamp& stamp) {
    row::Table logged{table.schema, table.table, columns_};
    if (table == parent_table) logged.columns.pop_back();
    const binlog::Rows rows{.change = change,
                            .column_count = logged.columns.size(),
                            .before_columns = "\xff",
                            .after_columns = "\xff",
                            .images = images};
    auto made = std::make_shared<Event>(
        std::make_shared<Layout>(graph_, graph_->find(table).value(), logged), rows);
    made->stamp = stamp;
    if (table == parent_table) made->id = std::to_string(stamp.at.offset);
    journal.add(made);
    return made;
  }

  void insert_child(char id, char parent, const Stamp& stamp) {
    event(child_table, Change::insert, {0, id, parent}, stamp);
  }
  std::shared_ptr<Event> delete_parent(char id, uint64_t offset) {
    return event(parent_table, Change::remove, {0, id}, {at(offset)});
  }
  std::shared_ptr<Event> move_parent(char from, char to, uint64_t offset) {
    return event(parent_table, Change::update, {0, from, 0, to}, {at(offset)});
  }

  /// Resolves the causes up to `until` by a snapshot that has `rows`, whatever is asked.
  void resolve(const Bracket& snapshot, uint64_t until, const std::vector<Image>& rows = {},
               uint64_t read_until = 0) {
    journal.advance(at(until));
    journal.start_from(&snapshot);
    const Round round = journal.take_round(at(until));
    ASSERT_THAT(round.causes, testing::Not(IsEmpty()));
    const auto find = [&](const Link&, std::span<const Image>) { return Children{rows}; };
    journal.finish(round, walk(rules, round, find, 1000).value(), snapshot, {child_table},
                   at(std::max(until, read_until)));
  }

  [[nodiscard]] std::vector<std::string> keys_of(const Event& cause) const {
    std::vector<std::string> names;
    if (const auto outcome = journal.answer(cause).outcome) {
      for (size_t i = 0; i < outcome->keys.size(); ++i) names.emplace_back(outcome->keys[i].name);
    }
    return names;
  }

  [[nodiscard]] bool is_given_up(const Event& cause) const {
    const Journal::Answer answer = journal.answer(cause);
    return answer.is_final && !answer.outcome;
  }

  const rules::RuleSet rules{{{{.table = "s.child", .keys = {"c:${id}:${parent}"}}}}};
  const Bracket first{at(10), at(20), long_ago};
  const Bracket second{at(50), at(70), long_ago + 1s};
  /// Child 9 of parent 1. The foreign key's field comes first.
  const Image child_9{{Value::State::text, "1"}, {Value::State::text, "9"}};
  Journal journal;

 private:
  std::vector<row::Column> columns_{row::describe_column("id", "tinyint", ""),
                                    row::describe_column("parent", "tinyint", "")};
  std::shared_ptr<const Graph> graph_;
};

TEST_F(CascadeJournal, CountsChildrenFromTheLowerBoundUpToTheCause) {
  insert_child(1, 1, {at(10)});
  insert_child(2, 1, {at(15)});
  insert_child(3, 2, {at(25)});
  const auto cause = delete_parent(1, 30);
  insert_child(4, 1, {at(35)});
  EXPECT_FALSE(journal.answer(*cause).is_final);
  resolve(first, 40);
  EXPECT_THAT(keys_of(*cause), ElementsAre("c:2:1"));
}

TEST_F(CascadeJournal, UsesASnapshotOnlyPastItsUpperBound) {
  const auto within = delete_parent(1, 20);
  const auto past = delete_parent(1, 21);
  resolve(first, 40, {child_9});
  EXPECT_TRUE(is_given_up(*within));
  EXPECT_THAT(keys_of(*past), ElementsAre("c:9:1"));
}

TEST_F(CascadeJournal, KeepsTheRowsOfAnXaCommitThatTheBarrierPassedTooEarly) {
  insert_child(1, 1, {at(5), first.opened_at});
  const auto cause = delete_parent(1, 30);
  resolve(first, 40);
  EXPECT_THAT(keys_of(*cause), ElementsAre("c:1:1"));
}

TEST_F(CascadeJournal, KeepsAsManyOfTheLastTransactionsAsWereStillCommitting) {
  insert_child(1, 1, {.at = at(4), .transaction = 1});
  insert_child(2, 1, {.at = at(6), .transaction = 2});
  insert_child(3, 1, {.at = at(7), .transaction = 2});
  insert_child(4, 1, {.at = at(9), .transaction = 3});
  const auto cause = delete_parent(1, 30);
  Bracket snapshot = first;
  snapshot.committing = 2;
  resolve(snapshot, 40);
  EXPECT_THAT(keys_of(*cause), ElementsAre("c:2:1", "c:3:1", "c:4:1"));
}

TEST_F(CascadeJournal, KeepsWhatACascadeLeftForTheNextSnapshotThatMayLackIt) {
  move_parent(1, 2, 60);
  resolve(first, 70, {child_9});
  const auto cause = delete_parent(2, 80);
  resolve(second, 90);
  EXPECT_THAT(keys_of(*cause), ElementsAre("c:9:2"));
}

TEST_F(CascadeJournal, DoubtsTheChildrenThatAnUnresolvedCascadeUpdated) {
  delete_parent(1, 55);
  journal.start_from(&second);
  EXPECT_THAT(journal.in_doubt(second), IsEmpty());
  move_parent(2, 3, 60);
  journal.start_from(&second);
  EXPECT_THAT(journal.in_doubt(second), ElementsAre(child_table));
  EXPECT_THAT(journal.in_doubt({at(60), at(60), long_ago}), IsEmpty());
}

TEST_F(CascadeJournal, TakesAnOutcomeBackIfItsTableWasSwappedBeforeTheLookup) {
  const auto cause = delete_parent(1, 30);
  resolve(first, 40, {child_9}, 48);
  EXPECT_THAT(keys_of(*cause), ElementsAre("c:9:1"));
  EXPECT_FALSE(journal.answer(*cause).is_final);
  journal.doubt(child_table, {at(45)});
  journal.advance(at(48));
  EXPECT_TRUE(is_given_up(*cause));
}

TEST_F(CascadeJournal, KeepsAnOutcomeThroughDdlOnAnotherTableAndARestart) {
  const auto cause = delete_parent(1, 30);
  resolve(first, 40, {child_9}, 48);
  journal.doubt(parent_table, {at(45)});
  journal.advance(at(48));
  journal.restart(second.opened_at);
  EXPECT_FALSE(journal.completes(second));
  EXPECT_TRUE(journal.answer(*cause).is_final);
  EXPECT_THAT(keys_of(*cause), ElementsAre("c:9:1"));
}

TEST_F(CascadeJournal, DoubtsATableWhoseRowsDoNotFit) {
  const std::string many(Journal::max_event_bytes / 3 * 3, '\0');
  event(child_table, Change::insert, many, {at(25)});
  EXPECT_THAT(journal.in_doubt(first), ElementsAre(child_table));
}

TEST_F(CascadeJournal, GivesUpAWalkPastItsBudgetAndSweepsForACorruptParent) {
  const Round round{{delete_parent(1, 30)}, {0}};
  const auto find = [&](const Link&, std::span<const Image>) { return Children{{child_9}}; };
  EXPECT_FALSE(walk(rules, round, find, 1));
  const auto cut_short = event(parent_table, Change::remove, std::string(1, 0), {at(35)});
  EXPECT_THAT(walk_without_lookups(rules, cut_short, "").swept, ElementsAre(0));
}

}  // namespace
}  // namespace lockstep::cascades
