#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "row/column.h"
#include "rules/rule_set.h"
#include "sources/mysql/client/options.h"
#include "sources/mysql/client/tables.h"

namespace lockstep::stream {
class Catalog;
}

namespace lockstep::messages {

/// The columns of the rules' tables, for a worker, which has no binlog to show it every DDL. They
/// are read again every few seconds. Safe from many threads.
class ColumnTypes {
 public:
  /// Told of a table for which an answer of find() has turned out wrong.
  using OnOutdated = std::function<void(const mysql::TableName&)>;

  /// The rules must outlive it, and are taught each type that it reads.
  ColumnTypes(const rules::RuleSet& rules, std::vector<mysql::Options> databases,
              OnOutdated on_outdated);

  /// Waits for the databases. Throws Error for rules that do not fit.
  void open(const std::stop_token& stop);

  /// Keeps what it knows of a database that cannot be read.
  void read_again(const std::stop_token& stop);

  std::optional<row::Column> find(const std::string& schema, const std::string& table,
                                  std::string_view name);

 private:
  using Question = std::pair<mysql::TableName, std::string>;

  void keep(size_t database, std::shared_ptr<const stream::Catalog> catalog);
  void keep_reading(const std::stop_token& stop);
  [[nodiscard]] std::optional<row::Column> look_up(const Question& question) const;

  const rules::RuleSet& rules_;
  const std::vector<mysql::Options> databases_;
  const OnOutdated on_outdated_;
  std::mutex reading_;  // So that an older catalog cannot replace a newer.
  std::string problem_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const stream::Catalog>> catalogs_;  // Null until a database is read.
  std::map<Question, std::optional<row::Column>> answers_;
  std::jthread reader_;
};

}  // namespace lockstep::messages
