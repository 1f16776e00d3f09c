#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "row/bytes.h"
#include "row/column.h"
#include "row/column_text.h"
#include "row/json.h"
#include "sources/mysql/binlog/decoder.h"
#include "sources/mysql/binlog/events.h"

namespace lockstep::test {

/// The events of a binlog file. Where a size makes no sense, the rest counts as one event.
inline std::vector<std::string_view> split_events(std::string_view file) {
  constexpr size_t magic_size = 4;
  file.remove_prefix(std::min(magic_size, file.size()));
  std::vector<std::string_view> events;
  while (!file.empty()) {
    const size_t size =
        file.size() < binlog::Header::size ? 0 : binlog::parse_header(file).event_size;
    events.push_back(size < binlog::Header::size ? file : file.substr(0, size));
    file.remove_prefix(events.back().size());
  }
  return events;
}

/// Writes a line for all that a decoder reports, with the text of every column. It knows of tables
/// only what their maps say. Within the capacity of `text` it allocates nothing for a row.
class Transcript : public binlog::Handler {
 public:
  std::string text;
  binlog::GtidSet gtids;
  int tables_bound = 0;

  std::unique_ptr<binlog::TableHandler> on_table(const row::Table& logged) override {
    ++tables_bound;
    if (logged.name == "ignored") return nullptr;
    return std::make_unique<RowWriter>(logged, text);
  }

  void on_query(const binlog::Query& query) override {
    text.append(query.standalone ? "standalone " : "query ").append(query.sql).append("\n");
  }

  void on_incident(std::string_view message) override {
    text.append("incident ").append(message).append("\n");
  }

  void on_begin(const binlog::Transaction& transaction) override {
    text += "begin";
    if (transaction.xid) text.append(" ").append(transaction.xid->global);
    text += '\n';
  }

  void on_end(const binlog::Transaction& transaction) override {
    constexpr std::string_view outcomes[] = {"commit\n", "rollback\n", "xa_prepare\n",
                                             "xa_commit\n", "xa_rollback\n"};
    text += outcomes[static_cast<size_t>(transaction.outcome)];
    if (transaction.gtid) gtids.add(*transaction.gtid);
  }

  void on_previous_gtids(const binlog::GtidSet& previous) override { gtids.add(previous); }

 private:
  class RowWriter : public binlog::TableHandler {
   public:
    RowWriter(row::Table table, std::string& out) : table_(std::move(table)), out_(out) {}

    void on_rows(const binlog::Rows& rows) override {
      reader_.start(table_, rows);
      while (reader_.next()) {
        out_ += table_.name;
        write(" -", reader_.before());
        write(" +", reader_.after());
        out_ += '\n';
      }
    }

   private:
    void write(std::string_view sign, std::span<const row::Cell> image) {
      for (size_t i = 0; i < image.size(); ++i) {
        out_ += i == 0 ? sign : "|";
        if (!write(table_.columns[i], image[i])) out_ += '?';
      }
    }

    bool write(const row::Column& column, const row::Cell& cell) {
      if (cell.state == row::Cell::State::absent) return false;
      if (cell.state == row::Cell::State::null) return true;
      if (column.type != row::ColumnType::json && column.name != "json") {
        return row::append_text(column, cell, out_);
      }
      return row::append_json(column, cell, path_, out_) != row::JsonResult::unknown;
    }

    row::Table table_;
    std::string& out_;
    binlog::RowReader reader_;
    row::JsonPath path_ = row::JsonPath::parse("$.a[1]");
  };
};

}  // namespace lockstep::test
