// Canal's flat messages: many rows, each value a string, and the types as the DDL spelled them.

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "row/column_text.h"
#include "rules/date_format.h"
#include "sources/messages/formats/column_type.h"
#include "sources/messages/formats/dialect.h"
#include "sources/messages/formats/spelling.h"

namespace lockstep::messages {
namespace {

using row::ColumnType;
using row::TextKind;

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

std::vector<Row> read_rows(JsonNode message, std::string_view type) {
  std::vector<Row> rows;
  JsonNode old = message["old"].is_array() ? message["old"].first() : JsonNode();
  for (JsonNode data = message["data"].first(); data; data = data.next(), old = old.next()) {
    if (!data.is_object()) throw corrupt(R"(a row of its "data" is no object)");
    if (type == "INSERT") {
      rows.push_back({.after = data});
    } else if (type == "DELETE") {
      rows.push_back({.before = data});
    } else {
      // An update that seems to change nothing had a minimal row image.
      const bool lists_changes = old.is_object() && old.first();
      rows.push_back({old, data, true, lists_changes ? Row::Gap::unchanged : Row::Gap::unknown});
    }
  }
  return rows;
}

/// An ENUM is its label's number, and a SET a mask of them, as in the binlog.
Reading read_labels(const std::string& number, const row::Column& column) {
  const std::optional<uint64_t> value = parse_number<uint64_t>(number);
  std::string bytes;
  for (int shift = 0; value && shift < 64; shift += 8) bytes += static_cast<char>(*value >> shift);
  std::string text;
  if (value && row::append_text(column, {row::Cell::State::value, bytes}, text)) {
    return {std::move(text)};
  }
  return unknown(
      "is a number whose label mysqlType does not give: list the labels in the rule's "
      "types");
}

class Canal : public Dialect {
 public:
  explicit Canal(const Options& options) {
    if (options.time_zone) local_time_.emplace("%Y-%m-%d %H:%M:%S", *options.time_zone);
  }

  [[nodiscard]] Change read_change(JsonNode message) const override {
    if (!message["isDdl"].is_boolean() && !message["data"].is_array()) {
      throw corrupt(R"(it has no "isDdl" or "data", so it is no flat message of Canal's)");
    }
    const std::string type = required_text(message, "type");
    Change change{.schema = message["database"].text(),
                  .sql = message["sql"].text(),
                  .committed_at = commit_time(message["es"], 1ms)};
    if (message["isDdl"].is_true()) {
      change.sql = required_text(message, "sql");
      change.kind = Change::Kind::ddl;
    } else if (type == "INSERT" || type == "UPDATE" || type == "DELETE") {
      read_write(message, type, change);
    } else if (type == "XACOMMIT") {
      change.kind = Change::Kind::xa_commit;
    } else if (type != "QUERY" && type != "XAROLLBACK" && type != "GTID" && type != "MHEARTBEAT") {
      // A QUERY that is no DDL is the text of a statement whose rows follow.
      throw corrupt(R"(its type "{}" is not one of Canal's)", printable(type.substr(0, 40)));
    }
    return change;
  }

  void describe(const Change& change, std::string_view name, Field& field) const override {
    row::Column column = column_of_type(change.types.column(name).text());
    const auto is_in_doubt = [](const std::string& label) {
      return label.find('?') != std::string::npos;
    };
    const bool lacks_labels =
        (column.type == ColumnType::enumeration || column.type == ColumnType::set) &&
        (column.labels.empty() || std::ranges::any_of(column.labels, is_in_doubt));
    if (column.type == ColumnType::unknown || (lacks_labels && field.column)) return;
    field.column = std::move(column);
  }

  [[nodiscard]] Reading read_value(JsonNode value, const Field& field) const override {
    if (!field.column) return unknown("has no known type in mysqlType: add it to the rule's types");
    const row::Column& column = *field.column;
    std::string text = value.text();
    if (column.type == ColumnType::enumeration || column.type == ColumnType::set) {
      return read_labels(text, column);
    }
    if (column.spelling != row::Spelling::plain || column.type == ColumnType::vector) {
      return unknown("is of a type that Canal cannot read, and no setting helps");
    }
    switch (row::text_kind(column)) {
      case TextKind::integer:
      case TextKind::decimal:
        return converted(number_text(text, column));
      case TextKind::timestamp:
        return read_timestamp(text);
      case TextKind::bytes: {
        const std::optional<std::string> bytes = from_latin1(text);
        return converted(bytes ? std::optional(padded_bytes(*bytes, column)) : std::nullopt);
      }
      case TextKind::json:
        if (!text.starts_with("JSON_")) return {std::move(text)};
        return unknown("is a partial JSON update: clear MySQL's binlog_row_value_options");
      default:
        if (text.find(replacement_character) == std::string::npos) return {std::move(text)};
        return unknown(
            "was decoded in the wrong character set: set "
            "canal.instance.connectionCharset to the column's");
    }
  }

  [[nodiscard]] std::string_view cure_for_absence() const override {
    return "set binlog_row_image=FULL, and keep it out of canal.instance.filter.black.field";
  }

 private:
  static void read_write(JsonNode message, std::string_view type, Change& change) {
    if (!message["data"].is_array()) {
      if (change.sql.empty()) throw corrupt(R"(it has neither rows in "data" nor an "sql")");
      change.kind = Change::Kind::statement;
      return;
    }
    change.kind = Change::Kind::rows;
    change.schema = required_text(message, "database");
    change.table = required_text(message, "table");
    change.rows = read_rows(message, type);
    change.types = message["mysqlType"];
    change.primary_key = message["pkNames"];
  }

  [[nodiscard]] Reading read_timestamp(const std::string& text) const {
    if (text.starts_with("0000-00-00")) return {text};
    if (!local_time_) {
      return unknown(
          "is a TIMESTAMP in the zone of Canal's JVM (-Duser.timezone): give that zone "
          "as time_zone in the config");
    }
    const std::optional<int64_t> local = parse_datetime(text);
    if (!local) return converted(std::nullopt);
    // The offset is that of the day before or of the day after, and in the hour that a clock
    // repeats it is both.
    constexpr int64_t day = int64_t{86'400} * 1'000'000;
    std::set<int64_t> moments;
    for (const int64_t near : {*local - day, *local + day}) {
      const int64_t offset = offset_at(near);
      if (offset_at(*local - offset) == offset) moments.insert(*local - offset);
    }
    if (moments.size() == 1)
      return converted(datetime_text(*moments.begin(), fraction_digits(text)));
    return unknown("is in an hour when the clocks change: run Canal with -Duser.timezone=UTC");
  }

  [[nodiscard]] int64_t offset_at(int64_t micros) const {
    const int64_t seconds = micros / 1'000'000;
    std::string local;
    local_time_->append(std::to_string(seconds), local);
    return parse_datetime(local).value_or(0) - (seconds * 1'000'000);
  }

  std::optional<rules::DateFormat> local_time_;
};

}  // namespace

std::unique_ptr<Dialect> make_canal(const Options& options) {
  return std::make_unique<Canal>(options);
}

}  // namespace lockstep::messages
