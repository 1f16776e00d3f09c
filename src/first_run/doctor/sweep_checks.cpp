// What will make sweeps frequent, beside cascades that can never be resolved.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "first_run/doctor/doctor.h"
#include "sources/mysql/binlog/decoder.h"
#include "sources/mysql/binlog/schema.h"
#include "sources/mysql/client/dump_stream.h"
#include "sources/mysql/client/server_state.h"
#include "sources/mysql/statements/statement.h"
#include "sources/mysql/stream/table_reader.h"

namespace lockstep::first_run {
namespace {

using mysql::TableName;

constexpr uint64_t sampled_binlog_bytes = uint64_t{32} << 20;
constexpr size_t least_for_a_habit = 3;

void report(Severity severity, std::string message, std::string fix, Findings& findings) {
  findings.add({severity, "frequent", std::move(message), std::move(fix)});
}

/// Counts what applications and tools have done that sweeps.
class Habits : private binlog::Handler, private stream::WorkTarget {
 public:
  Habits(const rules::RuleSet& rules, const stream::Catalog& catalog)
      : rules_(rules), catalog_(catalog) {}

  void read(mysql::DumpStream& dump, const binlog::FilePosition& from,
            const binlog::FilePosition& end) {
    binlog::Decoder decoder(/*checksums=*/true);
    dump.start_at(from);
    uint64_t bytes = 0;
    do {
      const std::string_view event = dump.next();
      bytes += event.size();
      decoder.decode(event, *this);
      count_rows();
    } while (bytes < sampled_binlog_bytes && precedes(decoder.position(), end));
  }

  void add_to(Findings& findings) const {
    for (const auto& [habit, count] : counts_) {
      if (count < least_for_a_habit) continue;
      report(Severity::warning, fmt::format("{} times in recent binlog, {}", count, habit.first),
             habit.second, findings);
    }
  }

 private:
  std::unique_ptr<binlog::TableHandler> on_table(const row::Table& logged) override {
    const TableName name{logged.schema, logged.name};
    std::string why_not;
    auto table = binlog::match_columns(logged, catalog_.entry(name).columns, why_not);
    if (!table || !catalog_.entry(name).has_rules) return nullptr;
    stream::WorkTarget& target = *this;
    return std::make_unique<stream::TableReader>(rules_, catalog_, name, table, why_not, target);
  }

  change::Batch& batch() override { return batch_; }

  void count_rows() {
    for (const change::SweepRequest& sweep : batch_.sweeps) {
      if (sweep.cause != rules::SweepCause::missing_columns) continue;
      ++counts_[{sweep.reason + ", which sweeps that rule",
                 "Find the sessions that set binlog_row_image, and leave it at FULL"}];
    }
    batch_.sweeps.clear();
    batch_.keys.clear();
  }

  void on_query(const binlog::Query& query) override {
    const statements::StatementEffect effect = statements::effect_of(query);
    if (effect.writes_anywhere) count_write(effect.written);
    if (effect.alteration || effect.verb == "drop") return;
    for (const TableName& table : std::set(effect.changed.begin(), effect.changed.end())) {
      if (!catalog_.entry(table).has_rules) continue;
      ++counts_[{fmt::format("DDL ({}) on {} may have changed all its rows, which sweeps its rules",
                             printable(effect.verb), printable(table.text())),
                 "If a job does that, have it DELETE or UPDATE the rows that differ instead"}];
    }
  }

  void count_write(const std::optional<TableName>& table) {
    const bool can_isolate = table && !catalog_.follows(*table);
    if (can_isolate && rules_.is_isolated(table->schema, table->table)) return;
    const std::string name = table ? printable(table->text()) : "";
    ++counts_[{fmt::format("a write{}{} was logged as a statement, which sweeps all rules",
                           table ? " to " : "", name),
               "Have its session keep binlog_format=ROW" +
                   (can_isolate ? fmt::format("; or if it reaches no other table, add \"{}\" to "
                                              "[sweep] isolated_tables",
                                              name)
                                : "")}];
  }

  void on_incident(std::string_view /*message*/) override {
    ++counts_[{"the server said that changes are missing from it, which sweeps all rules",
               "Raise max_binlog_stmt_cache_size, or move MyISAM tables to InnoDB"}];
  }

  const rules::RuleSet& rules_;
  const stream::Catalog& catalog_;
  change::Batch batch_;
  std::map<std::pair<std::string, std::string>, size_t> counts_;  // By message and fix.
};

// A stream can start only where a file does, so the sample begins in the newest files.
void check_habits(const config::Config& config, mysql::Connection& connection, Habits habits,
                  Findings& findings) {
  try {
    const std::vector<binlog::FilePosition> files = mysql::list_log_files(connection);
    if (files.empty()) return;
    size_t first = files.size() - 1;
    for (uint64_t bytes = files[first].offset; first > 0 && bytes < sampled_binlog_bytes / 8;) {
      bytes += files[--first].offset;
    }
    mysql::DumpStream dump(config.mysql.primary, connection.address(), {});
    habits.read(dump, {files[first].file, 4}, files.back());
  } catch (const Error& error) {
    report(Severity::note, fmt::format("the binlog was not sampled whole: {}", error.what()), "",
           findings);
  }
  habits.add_to(findings);
}

void check_failovers(const mysql::Options& primary, mysql::Connection& connection,
                     Findings& findings) {
  constexpr int probes = 3;
  const mysql::Identity identity = mysql::read_identity(connection);
  for (int i = 0; i < probes; ++i) {
    mysql::Connection other(primary, connection.address(), {});
    if (mysql::read_identity(other) == identity) continue;
    report(Severity::warning,
           connection.address().text() +
               " leads to several servers, and each change between them sweeps all rules",
           "Point the URL at an address that keeps to one writer, or list the hosts in it",
           findings);
    break;
  }
  mysql::Settings settings = mysql::read_settings(connection);
  if (primary.hosts.size() > 1 && settings["log_slave_updates"] != "ON" &&
      settings["log_replica_updates"] != "ON") {
    report(Severity::note,
           "log_slave_updates is OFF, so a switchover sweeps all rules unless a daemon is "
           "following at that moment",
           "Add log_slave_updates to each server's option file", findings);
  }
}

void check_columns(const rules::RuleSet& rules, Findings& findings) {
  constexpr size_t most_named = 5;
  std::vector<std::string> named;
  for (const rules::RuleIndex rule : rules.all_rules()) {
    const rules::RuleSpec& spec = rules.spec(rule);
    if (!spec.reads && spec.columns.empty()) named.push_back(rules.describe(rule));
  }
  if (named.empty()) return;
  report(
      Severity::note,
      "each column that a migration adds or drops sweeps the rules that read all of its table: " +
          name_some(named, most_named, ", "),
      "Unless the value holds the whole row, list what it is made from in `columns`, and in "
      "queries name columns in place of *",
      findings);
}

struct TableFacts {
  uint64_t rows = 0;
  bool is_partitioned = false;
};

TableFacts read_facts(mysql::Connection& connection, const TableName& table) {
  const mysql::Result found = connection.query(
      fmt::format("SELECT table_rows, create_options LIKE '%partitioned%' FROM "
                  "information_schema.tables WHERE table_schema = {} AND table_name = {}",
                  connection.quote(table.schema), connection.quote(table.table)));
  if (found.rows.empty()) return {};
  return {parse_number<uint64_t>(found.text(0, 0)).value_or(0), found.text(0, 1) == "1"};
}

void check_table(const TableName& table, const stream::Catalog::Entry& entry, size_t max_fan_out,
                 mysql::Connection& connection, Findings& findings) {
  const TableFacts facts = read_facts(connection, table);
  if (entry.has_rules && facts.is_partitioned) {
    report(Severity::note,
           table.text() +
               " is partitioned: each DROP, TRUNCATE, EXCHANGE or REORGANIZE PARTITION "
               "sweeps its rules",
           R"(Do that when the database can take the misses; or if no cached value holds those )"
           R"(rows, set on.ddl = "warn" in the rules)",
           findings);
  }
  if (entry.has_rules && !entry.row_end.empty()) {
    report(Severity::note,
           table.text() + " is system-versioned, so each ALTER of a column sweeps all its rules",
           "Put several changes in one ALTER", findings);
  }
  if (facts.rows <= max_fan_out) return;
  for (const mysql::ForeignKey& key : entry.foreign_keys) {
    const uint64_t each =
        facts.rows / std::max<uint64_t>(read_facts(connection, key.parent).rows, 1);
    if (each <= max_fan_out) continue;
    report(Severity::warning,
           fmt::format("a row of {} has about {} children in {}, so a cascade by {} is past "
                       "[mysql] max_fan_out and sweeps",
                       key.parent.text(), each, table.text(), key.name),
           "If such rows are often deleted, delete their children first, or raise max_fan_out",
           findings);
  }
}

}  // namespace

void check_sweep_causes(const config::Config& config, const rules::RuleSet& rules,
                        const stream::Catalog& catalog, std::span<const mysql::TableName> tables,
                        mysql::Connection& connection, Findings& findings) {
  check_columns(rules, findings);
  for (const TableName& table : tables) {
    check_table(table, catalog.entry(table), config.mysql.max_fan_out, connection, findings);
  }
  check_failovers(config.mysql.primary, connection, findings);
  check_habits(config, connection, Habits(rules, catalog), findings);
}

}  // namespace lockstep::first_run
