// Debezium's envelopes, as Kafka Connect's JSON converter writes them, with or without a schema.

#include "base/errors.h"
#include "base/text.h"
#include "sources/messages/formats/column_type.h"
#include "sources/messages/formats/debezium_values.h"
#include "sources/messages/formats/dialect.h"

namespace lockstep::messages {
namespace {

/// The entry for `name` among a struct's fields.
JsonNode find_field(JsonNode schema, std::string_view name) {
  for (JsonNode field = schema["fields"].first(); field; field = field.next()) {
    if (field["field"].names_column(name)) return field;
  }
  return {};
}

Row read_row(JsonNode payload, std::string_view operation) {
  const auto image = [&](std::string_view name) {
    return payload[name].is_object() ? payload[name] : JsonNode();
  };
  const std::string_view needed = operation == "d" ? "before" : "after";
  if (!image(needed)) throw corrupt(R"(its "{}" is no object)", needed);
  if (operation == "d") return {.before = image("before")};
  if (operation == "u") return {image("before"), image("after"), true};
  return {.after = image("after")};
}

/// A heartbeat, or the start or end of a transaction.
bool is_marker(JsonNode payload) {
  if (payload["ts_ms"] && !payload.first().next().next()) return true;
  const std::string status = payload["status"].text();
  return payload["id"].is_string() && payload["event_count"] &&
         (status == "BEGIN" || status == "END");
}

/// What column.propagate.source.type adds to a field.
std::string source_type(JsonNode parameters) {
  const JsonNode length = parameters["__debezium.source.column.length"];
  const JsonNode scale = parameters["__debezium.source.column.scale"];
  std::string type = parameters["__debezium.source.column.type"].text();
  if (length) type += fmt::format("({}{}{})", length.text(), scale ? "," : "", scale.text());
  return type;
}

bool trims_fractions(JsonNode source) {
  const std::string snapshot = source["snapshot"].text();
  if (!snapshot.empty() && snapshot != "false") return true;
  const std::string version = source["version"].text();
  return version.starts_with("0.") || version.starts_with("1.") || version.starts_with("2.0.") ||
         version.starts_with("2.1.");
}

class Debezium : public Dialect {
 public:
  [[nodiscard]] Change read_change(JsonNode message) const override {
    const JsonNode payload = message["payload"] && !message["op"] ? message["payload"] : message;
    if (payload.is_null() || is_marker(payload)) return {};
    Change change{.source = payload["source"]};
    change.committed_at = commit_time(change.source["ts_ms"], 1ms);
    if (payload["ddl"].is_string() && payload["databaseName"]) {
      change.kind = Change::Kind::ddl;
      change.schema = payload["databaseName"].text();
      change.sql = payload["ddl"].text();
      return change;
    }
    if (!payload["op"].is_string() || !change.source.is_object()) {
      throw corrupt(R"(it has no "op" or "source", so it is no envelope of Debezium's; )"
                    "ExtractNewRecordState must not be among the transforms");
    }
    const std::string operation = payload["op"].text();
    change.schema = required_text(change.source, "db");
    change.table = required_text(change.source, "table");
    if (operation == "t") {
      change.kind = Change::Kind::truncate;
    } else if (operation == "c" || operation == "r" || operation == "u" || operation == "d") {
      change.kind = Change::Kind::rows;
      change.rows = {read_row(payload, operation)};
      change.types = find_field(message["schema"], operation == "d" ? "before" : "after");
    } else {
      throw corrupt(R"(its op "{}" is not one of Debezium's)", printable(operation.substr(0, 40)));
    }
    return change;
  }

  void describe(const Change& change, std::string_view name, Field& field) const override {
    field.schema = find_field(change.types, name);
    field.trims_fractions = trims_fractions(change.source);
    const std::string type = source_type(field.schema["parameters"]);
    if (type.empty()) return;
    row::Column column = column_of_type(type);
    if (column.type != row::ColumnType::unknown) field.column = std::move(column);
  }

  [[nodiscard]] Reading read_value(JsonNode value, const Field& field) const override {
    return read_debezium_value(value, field);
  }

  // The default unavailable.value.placeholder, as text and in base64.
  [[nodiscard]] bool is_placeholder(JsonNode value) const override {
    return value.raw() == R"("__debezium_unavailable_value")" ||
           value.raw() == R"("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==")";
  }

  [[nodiscard]] std::string_view cure_for_absence() const override {
    return "set binlog_row_image=FULL, and keep it out of column.exclude.list";
  }
};

}  // namespace

std::unique_ptr<Dialect> make_debezium() { return std::make_unique<Debezium>(); }

}  // namespace lockstep::messages
