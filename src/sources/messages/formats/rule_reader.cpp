#include "sources/messages/formats/rule_reader.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "row/column_text.h"
#include "sources/messages/formats/column_type.h"
#include "sources/messages/formats/placeholders.h"

namespace lockstep::messages {
namespace {

using rules::Filter;
using rules::Input;
using rules::Value;

void note_use(const rules::Part& part, Use& use) {
  const auto starts_with = [&](Filter::Kind kind) {
    return !part.filters.empty() && part.filters.front().kind == kind;
  };
  use.as_date |= starts_with(Filter::Kind::date);
  use.only_as_date &= starts_with(Filter::Kind::date);
  use.as_hex |= starts_with(Filter::Kind::hex);
  use.as_uuid |= starts_with(Filter::Kind::uuid) || starts_with(Filter::Kind::swapped_uuid);
}

/// Nothing if the document has no such value.
std::optional<Reading> follow_path(const std::string& document, const row::JsonPath& path) {
  std::string text;
  const row::JsonResult result = row::append_json(document, path, text);
  if (result == row::JsonResult::missing) return std::nullopt;
  if (result == row::JsonResult::unknown) return unknown("is an object or an array");
  if (text.find('E') != std::string::npos && text.find('.') == (text.starts_with('-') ? 2U : 1U) &&
      parse_number<double>(text)) {
    return unknown("is a floating-point number, which Java spells in its own way");
  }
  return Reading{std::move(text)};
}

}  // namespace

/// The work on one message.
class RuleReader::Pass {
 public:
  Pass(const RuleReader& reader, const Change& change, const FindColumn& find_column,
       rules::KeyBatch& keys)
      : reader_(reader),
        inputs_(reader.rules_.rule(reader.index_).inputs),
        change_(change),
        keys_(keys),
        fields_(reader.fields_),
        texts_(inputs_.size()),
        values_(inputs_.size()),
        writer_(reader.rules_) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].kind != Input::Kind::column) continue;
      reader.dialect_.describe(change, inputs_[i].column, fields_[i]);
      if (!fields_[i].column && find_column) {
        fields_[i].column = find_column(change.schema, change.table, inputs_[i].column);
      }
      if (is_in_primary_key(inputs_[i].column)) primary_key_.push_back(inputs_[i].column);
    }
  }

  std::optional<std::string> run() {
    const size_t start = keys_.bytes();
    for (const Row& row : change_.rows) {
      if (text_bytes_ + (keys_.bytes() - start) > max_key_bytes_per_message) {
        return fmt::format("its keys take more than {} MiB", max_key_bytes_per_message >> 20);
      }
      add_row(row);
    }
    return why_incomplete_;
  }

 private:
  enum class Image { before, after };

  void add_row(const Row& row) {
    if (!row.is_update) return add_image(row, row.before ? Image::before : Image::after);
    const auto changed = [&](const std::string& name) {
      const JsonNode before = find(row, Image::before, name);
      return !before || before.raw() != find(row, Image::after, name).raw();
    };
    if (!reader_.watched_.empty() && std::ranges::none_of(reader_.watched_, changed)) return;
    add_image(row, Image::before);
    const bool has_new_keys = std::ranges::any_of(inputs_, [&](const Input& input) {
      return input.kind == Input::Kind::column && changed(input.column);
    });
    if (has_new_keys) add_image(row, Image::after);
  }

  void add_image(const Row& row, Image image) {
    doubt_.reset();
    for (size_t i = 0; i < inputs_.size(); ++i) values_[i] = read_input(i, row, image);
    if (writer_.write(reader_.index_, values_, keys_) || why_incomplete_) return;
    why_incomplete_ = doubt_.value_or("a key is longer than 64 KiB");
  }

  [[nodiscard]] JsonNode find(const Row& row, Image image, const std::string& name) const {
    JsonNode value = (image == Image::before ? row.before : row.after).column(name);
    // Even a minimal image holds the old primary key, so a change of it would be listed.
    if (!value && image == Image::before && row.is_update &&
        (row.gap == Row::Gap::unchanged || std::ranges::count(primary_key_, name) > 0)) {
      value = row.after.column(name);
    }
    return reader_.dialect_.is_placeholder(value) ? JsonNode() : value;
  }

  [[nodiscard]] bool is_in_primary_key(std::string_view name) const {
    for (JsonNode listed = change_.primary_key.first(); listed; listed = listed.next()) {
      if (listed.names_column(name)) return true;
    }
    return false;
  }

  Value read_input(size_t index, const Row& row, Image image) {
    const Input& input = inputs_[index];
    if (input.kind != Input::Kind::column) {
      return {Value::State::text,
              input.kind == Input::Kind::schema ? change_.schema : change_.table};
    }
    const JsonNode value = find(row, image, input.column);
    if (!value) {
      return doubt(input, fmt::format("is missing: {}", reader_.dialect_.cure_for_absence()));
    }
    if (value.is_null()) return {Value::State::null};
    std::optional<Reading> reading = read_value(value, fields_[index]);
    if (reading->text && input.path) reading = follow_path(*reading->text, *input.path);
    if (!reading) return {Value::State::null};
    if (!reading->text) return doubt(input, reading->why_not);
    if (!reading->assumption.empty() && !reader_.told_of_assumption_[index].exchange(true)) {
      log::warn(
          "{}: the messages do not state the type of {}, so it is read as {}; the rule's "
          "types can state it",
          reader_.rules_.describe(reader_.index_), input.column, reading->assumption);
    }
    texts_[index] = std::move(*reading->text);
    text_bytes_ += texts_[index].size();
    return {Value::State::text, texts_[index]};
  }

  [[nodiscard]] Reading read_value(JsonNode value, const Field& field) const {
    const auto kind = field.column ? row::text_kind(*field.column) : row::TextKind::text;
    if (kind == row::TextKind::approximate) {
      return unknown("is a FLOAT or DOUBLE, which has no dependable text: use another column");
    }
    if (kind == row::TextKind::json && !field.use.as_json) {
      return unknown("is a whole JSON document: name one value of it");
    }
    return reader_.dialect_.read_value(value, field);
  }

  Value doubt(const Input& input, std::string_view why) {
    if (!doubt_ && !why_incomplete_) doubt_ = fmt::format("the column {} {}", input.name, why);
    return {Value::State::unknown};
  }

  const RuleReader& reader_;
  const std::vector<Input>& inputs_;
  const Change& change_;
  rules::KeyBatch& keys_;
  std::vector<Field> fields_;
  std::vector<std::string> primary_key_;  // Of the inputs.
  std::vector<std::string> texts_;
  std::vector<Value> values_;
  rules::KeyWriter writer_;
  size_t text_bytes_ = 0;
  std::optional<std::string> doubt_;  // The first in this image.
  std::optional<std::string> why_incomplete_;
};

RuleReader::RuleReader(const rules::RuleSet& rules, rules::RuleIndex index, const Dialect& dialect,
                       const Options& options)
    : rules_(rules), index_(index), dialect_(dialect), watched_(rules.spec(index).columns) {
  const rules::Rule& rule = rules.rule(index);
  const DeclaredColumns declared(options, index);
  for (const Input& input : rule.inputs) {
    Field& field = fields_.emplace_back();
    told_of_assumption_.emplace_back(false);
    field.use.as_json = input.path.has_value();
    if (const row::Column* column = declared.find(input.column)) field.column = *column;
    if (input.kind == Input::Kind::column && !watched_.empty()) watched_.push_back(input.column);
  }
  for_each_placeholder(rule, [&](const rules::Matcher& /*matcher*/, const rules::Part& part) {
    if (part.kind == rules::Part::Kind::input && !rule.inputs[part.input].path) {
      note_use(part, fields_[part.input].use);
    }
  });
}

std::optional<std::string> RuleReader::add_keys(const Change& change, const FindColumn& find_column,
                                                rules::KeyBatch& keys) const {
  return Pass(*this, change, find_column, keys).run();
}

}  // namespace lockstep::messages
