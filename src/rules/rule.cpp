#include "rules/rule.h"

#include <algorithm>
#include <cctype>

#include "base/errors.h"
#include "rules/rule_set.h"

namespace lockstep::rules {
namespace {

size_t field_variants(const Rule& rule) { return rule.field ? rule.field->source().variants : 1; }

void check_separator(std::string_view separator) {
  if (!std::ranges::all_of(
          separator, [](unsigned char byte) { return byte < 128 && std::isalnum(byte) == 0; })) {
    throw invalid(R"(the separator "{}" must be ASCII punctuation, such as ":", or empty)",
                  separator);
  }
}

void check_key(const Template& key, const Rule& rule) {
  const bool names_its_table = std::ranges::any_of(key.parts, [&](const Part& part) {
    return part.kind == Part::Kind::input && part.filters.empty() &&
           rule.inputs[part.input].kind != Input::Kind::column;
  });
  if (key.literal_text().empty() && !names_its_table) {
    throw invalid(R"(the template "{}" has no literal text, so a sweep could not tell its keys )"
                  R"(from other data: give the keys a prefix, as in "user:${{id}}")",
                  key.text);
  }
  if (rule.field && (key.is_family || rule.field->source().is_family)) {
    throw invalid("${{*}} deletes whole keys, so its rule can have no `field`: remove that");
  }
  if (key.variants * field_variants(rule) > max_keys_per_template) {
    throw invalid(R"(the ranges of "{}" and its field give more than {} fields for each row)",
                  key.text, max_keys_per_template);
  }
}

}  // namespace

Rule::Rule(RuleSpec written, uint16_t default_database)
    : spec(std::move(written)),
      table(spec.table),
      database(spec.database.value_or(default_database)) {
  if (spec.keys.empty()) throw invalid(R"(it has no keys: add keys = ["user:${{id}}"])");
  check_separator(spec.separator.value_or(""));
  const auto parse = [&](const std::string& text) {
    Template parsed = Template::parse(text, inputs);
    return std::make_shared<Matcher>(std::move(parsed), inputs, spec.separator);
  };
  if (spec.field) field = parse(*spec.field);
  for (const std::string& text : spec.keys) {
    keys.push_back(parse(text));
    check_key(keys.back()->source(), *this);
  }
}

bool KeyWriter::write(RuleIndex index, std::span<const Value> values, KeyBatch& batch) {
  const Rule& rule = rules_.rule(index);
  bool complete = true;
  for (const auto& key : rule.keys) {
    const size_t variants = key->source().variants * field_variants(rule);
    Value::State state = Value::State::text;
    for (size_t variant = 0; variant < variants && state == Value::State::text; ++variant) {
      state = write_variant(index, key->source(), variant, values, batch);
    }
    complete = complete && state != Value::State::unknown;
  }
  return complete;
}

Value::State KeyWriter::write_variant(RuleIndex index, const Template& key, size_t variant,
                                      std::span<const Value> values, KeyBatch& batch) {
  const Rule& rule = rules_.rule(index);
  Value::State state = key.render(values, variant % key.variants, scratch_, name_);
  Key written{name_, std::nullopt, rule.database, index, key.is_family};
  if (rule.field) {
    state = std::max(state,
                     rule.field->source().render(values, variant / key.variants, scratch_, field_));
    written.field = field_;
  }
  if (state != Value::State::text) return state;
  if (name_.size() + written.field.value_or("").size() > max_key_size) return Value::State::unknown;
  if (rule.spec.internal || key.is_family || !rules_.is_protected(name_)) batch.add(written);
  return state;
}

}  // namespace lockstep::rules
