#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "row/column.h"
#include "sources/messages/formats/json_tree.h"
#include "sources/messages/formats/options.h"

namespace lockstep::messages {

/// One changed row. Each image is an object of columns, or none.
struct Row {
  /// What it means that a column is not in the `before` of an update.
  enum class Gap { unknown, unchanged };

  JsonNode before;
  JsonNode after;
  bool is_update = false;
  Gap gap = Gap::unknown;
};

/// What a message says, whichever tool wrote it.
struct Change {
  enum class Kind { nothing, rows, truncate, ddl, statement, xa_commit };

  Kind kind = Kind::nothing;
  std::string schema;
  std::string table;
  std::string sql;  ///< Of `ddl` and `statement`.
  std::vector<Row> rows;
  JsonNode types;        ///< In the tool's own form.
  JsonNode primary_key;  ///< An array of names, if the message has one.
  JsonNode source;       ///< Debezium's.
  std::optional<WallClock::time_point> committed_at;
};

/// What a rule's templates do with a column, which is a hint at its type.
struct Use {
  bool as_date = false;
  bool as_hex = false;
  bool as_uuid = false;
  bool as_json = false;
  bool only_as_date = true;  ///< So the digits of a second do not matter.
};

/// All that is known of a column.
struct Field {
  Use use;
  std::optional<row::Column> column;  ///< From the message, `types` or the database.
  JsonNode schema;                    ///< Debezium's.
  bool trims_fractions = false;       ///< Debezium does in a snapshot, and always did before 2.2.
};

/// A value's text as SELECT gives it, or why that cannot be known and what would help.
struct Reading {
  std::optional<std::string> text;
  std::string_view why_not;
  std::string_view assumption;  ///< Set if the text rests on a type that nothing states.
};

inline Reading unknown(std::string_view why_not) { return {std::nullopt, why_not}; }

/// `text`, if a conversion gave one.
inline Reading converted(std::optional<std::string> text) {
  return {std::move(text), "does not have the form of its type: check the rule's types"};
}

/// How one tool writes changes and values.
class Dialect {
 public:
  virtual ~Dialect() = default;

  /// Throws Error (corrupt) if `message` is none of this tool's.
  [[nodiscard]] virtual Change read_change(JsonNode message) const = 0;

  /// Adds to `field` what the message knows of the column.
  virtual void describe(const Change& change, std::string_view name, Field& field) const = 0;

  /// `value` is not null.
  [[nodiscard]] virtual Reading read_value(JsonNode value, const Field& field) const = 0;

  /// Whether `value` only stands in for one that the binlog left out.
  [[nodiscard]] virtual bool is_placeholder(JsonNode /*value*/) const { return false; }

  /// The settings that keep columns in a message.
  [[nodiscard]] virtual std::string_view cure_for_absence() const = 0;
};

/// Throws Error for a time zone that does not exist.
std::unique_ptr<Dialect> make_canal(const Options& options);
std::unique_ptr<Dialect> make_debezium();
std::unique_ptr<Dialect> make_maxwell();

/// The member `name`. Throws Error (corrupt) unless it is a string.
std::string required_text(JsonNode object, std::string_view name);

/// The time of a count of `unit`s since 1970, if it is a likely one.
std::optional<WallClock::time_point> commit_time(JsonNode count, Duration unit);

/// A string of Debezium or Maxwell whose type nothing states. Both write bytes in base64. `doubt`
/// is the answer if it may be that.
Reading read_untyped_string(std::string text, const Use& use, std::string_view doubt);

}  // namespace lockstep::messages
