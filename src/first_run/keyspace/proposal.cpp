#include "first_run/keyspace/proposal.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "first_run/keyspace/table_fit.h"
#include "rules/rule_set.h"

namespace lockstep::first_run {
namespace {

constexpr size_t max_proposals = 100;
constexpr size_t max_tables_tried = 6;
constexpr size_t max_examples = 5;

std::string literals_of(const KeyFamily& family) {
  return family.java_prefix.value_or("") + " " + join(family.literals, " ");
}

bool is_other_data(const KeyFamily& family) {
  static const Stems signs = [] {
    Stems stems;
    for (const char* word : {"session", "sess", "phpsessid", "lock", "mutex", "queue", "throttle",
                             "ratelimit", "limiter", "token", "nonce", "otp", "captcha",
                             "idempotency", "sidekiq", "resque", "celery", "kombu", "bull"}) {
      stems.insert(stem_of(word));
    }
    return stems;
  }();
  return family.type == "stream" || std::ranges::any_of(stems_in(literals_of(family)),
                                                        [](auto& s) { return signs.contains(s); });
}

std::string stack_of(const KeyFamily& family) {
  const std::string& start = family.literals[0];
  if (family.java_prefix) return "Spring's default RedisTemplate";
  if (start.find("::") != std::string::npos) return "Spring Cache";
  if (start.find("laravel") != std::string::npos) return "Laravel";
  if (start.starts_with(":1:")) return "Django";
  const bool is_go_zero = start.starts_with("cache:") && start.ends_with(':') &&
                          std::ranges::count(start, ':') == 4 && family.slots.size() == 1;
  return is_go_zero ? "go-zero" : "";
}

// go-zero caches a row under cache:schema:table:column:value for each unique index.
void add_go_zero_keys(const KeyFamily& family, const TableDetails& details, rules::RuleSpec& rule) {
  const std::string& start = family.literals[0];
  const std::string prefix =
      literal_in_template(start.substr(0, start.rfind(':', start.size() - 2)));
  for (const std::vector<std::string>& columns : details.unique_keys) {
    std::string names;
    std::string values;
    for (const std::string& column : columns) {
      std::vector<std::string> words = words_of(column);
      for (size_t i = 1; i < words.size(); ++i)
        words[i][0] = static_cast<char>(std::toupper(words[i][0]));
      names += ":" + join(words, "");
      values += ":" + placeholder(column);
    }
    const std::string key = prefix + names;
    if (!rule.keys[0].starts_with(key + ":$")) rule.keys.push_back(key + values);
  }
}

bool is_valid(const rules::RuleSpec& rule) {
  try {
    return rules::RuleSet({.rules = {rule}}).size() == 1;
  } catch (const Error&) {
    return false;
  }
}

// Tables that are equally likely, so that the values must decide.
struct Candidates {
  std::vector<const Table*> tables;
  bool is_named = true;
};

// In category:3:products the last name is the table whose rows are cached. After all names come
// the tables that a word abbreviates or ends, as u does users and user does auth_user.
std::vector<Candidates> candidates_for(const KeyFamily& family, const Schema& schema) {
  const std::vector<std::string> stems = stems_in(literals_of(family));
  std::vector<Candidates> all;
  for (const bool is_named : {true, false}) {
    for (const std::string& stem : stems) {
      Candidates found{.is_named = is_named};
      for (const Table& table : schema.tables()) {
        const bool is_near = table.stem.starts_with(stem) || table.stem.ends_with(stem);
        if (table.stem == stem ? is_named : is_near && !is_named) found.tables.push_back(&table);
      }
      std::ranges::stable_partition(found.tables, [&](const Table* table) {
        return std::ranges::count(stems, stem_of(table->members[0].schema)) > 0;
      });
      found.tables.resize(std::min(found.tables.size(), max_tables_tried));
      if (!found.tables.empty()) all.push_back(std::move(found));
    }
  }
  return all;
}

bool tie_to_one_of(const Candidates& candidates, Schema& schema, Proposal& proposal) {
  std::vector<std::pair<const Table*, TableFit>> fits;
  for (const Table* table : candidates.tables) {
    const std::optional<TableFit> fit = fit_table(proposal.family, *table, schema);
    if (fit && (candidates.is_named || fit->values_found > 0) &&
        is_valid({.table = table->pattern, .keys = {fit->key}, .field = fit->field})) {
      fits.emplace_back(table, *fit);
    }
  }
  if (fits.empty()) return false;
  std::ranges::stable_sort(fits, std::greater(), [](auto& one) { return one.second.values_found; });
  const auto& [table, fit] = fits.front();
  proposal.kind = Proposal::Kind::cache;
  proposal.rule = {.table = table->pattern, .keys = {fit.key}, .field = fit.field};
  proposal.example = table->members.front();
  proposal.notes = fit.notes;
  if (!candidates.is_named)
    proposal.notes.emplace_back("The keys do not name this table: check it.");
  for (const auto& other : std::span(fits).subspan(1)) {
    proposal.notes.push_back(fmt::format("They fit {} too.", other.first->pattern));
  }
  if (stack_of(proposal.family) == "go-zero" && proposal.family.literals[0].ends_with(":id:")) {
    add_go_zero_keys(proposal.family, schema.details(*table), proposal.rule);
  }
  return true;
}

void explain_unknown(Proposal& proposal) {
  const KeyFamily& family = proposal.family;
  if (family.slots.size() != 1 || family.slots[0].form != Form::digest) return;
  const bool is_fragment = family.literals[0].find("template.cache.") != std::string::npos;
  proposal.notes.push_back(fmt::format(
      "An MD5 hides its columns. If they are a and b, the template is {}${{'{}'|md5}}{}",
      literal_in_template(family.literals[0]), is_fragment ? "${a}:${b}:" : "${a}:${b}",
      literal_in_template(family.literals[1])));
}

Proposal propose_one(const KeyFamily& family, Schema* schema) {
  Proposal proposal{.family = family};
  if (is_other_data(family)) {
    proposal.kind = Proposal::Kind::other_data;
    return proposal;
  }
  const auto ties = [&](const Candidates& some) { return tie_to_one_of(some, *schema, proposal); };
  if (schema == nullptr || !std::ranges::any_of(candidates_for(family, *schema), ties)) {
    explain_unknown(proposal);
    return proposal;
  }
  if (const std::string stack = stack_of(family); !stack.empty()) {
    proposal.notes.insert(proposal.notes.begin(),
                          fmt::format("This is how {} spells keys.", stack));
  }
  if (family.lasting > 0) {
    proposal.notes.emplace_back(
        "Some have no TTL. Be sure that the application can load them again.");
  }
  return proposal;
}

}  // namespace

std::vector<Proposal> propose(std::span<const KeyFamily> families, Schema* schema,
                              uint16_t default_database) {
  std::vector<Proposal> proposals;
  for (const KeyFamily& family : families.first(std::min(families.size(), max_proposals))) {
    Proposal& proposal = proposals.emplace_back(propose_one(family, schema));
    if (family.database != default_database) proposal.rule.database = family.database;
  }
  return proposals;
}

std::vector<rules::RuleSpec> example_rules(Schema& schema) {
  std::vector<rules::RuleSpec> examples;
  for (const Table& table :
       std::span(schema.tables()).first(std::min(schema.tables().size(), max_examples))) {
    const TableDetails& details = schema.details(table);
    if (details.unique_keys.empty()) continue;
    std::string key = table.members.size() > 1 ? table.stem : table.members[0].table;
    key = literal_in_template(key);
    for (const std::string& column : details.unique_keys[0]) key += ":" + placeholder(column);
    const rules::RuleSpec rule{.table = table.pattern, .keys = {key}};
    if (is_valid(rule)) examples.push_back(rule);
  }
  return examples;
}

}  // namespace lockstep::first_run
