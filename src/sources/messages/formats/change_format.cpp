#include "sources/messages/formats/change_format.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/fields.h"
#include "change/batch_builder.h"
#include "rules/rule.h"
#include "rules/rule_set.h"

namespace lockstep::messages {
namespace {

using rules::RuleIndex;

constexpr std::string_view change_format = "lockstep-changes";
// Only a batch with a family or a new template takes version 2, so that older workers can read all
// others.
constexpr int plain_version = 1;
constexpr int change_version = 2;
constexpr size_t max_reason_bytes = 500;
constexpr int32_t workers_database = -1;

// With one more item, it stays far below Kafka's default limit.
constexpr size_t full_message_bytes = size_t{64} * 1024;

class ChangeWriter {
 public:
  ChangeWriter(const change::Batch& batch, const rules::RuleSet& rules,
               const std::function<void(std::string_view)>& send)
      : rules_(rules), send_(send), committed_at_(batch.committed_at), rows_(batch.rows) {
    for (size_t i = 0; i < batch.keys.size(); ++i) {
      if (batch.keys[i].is_family) version_ = change_version;
    }
    for (const change::SweepRequest& request : batch.sweeps) {
      if (!request.templates.empty()) version_ = change_version;
    }
  }

  void add(const rules::Key& key) {
    begin_item();
    if (rule_ != key.rule) {
      const rules::RuleSpec& spec = rules_.spec(key.rule);
      out_.text("table").text(spec.table).number(spec.database ? *spec.database : workers_database);
      rule_ = key.rule;
    }
    const char* whole = key.is_family ? "family" : "key";
    out_.text(key.field ? "field" : whole).text(key.name);
    if (key.field) out_.text(*key.field);
  }

  void add(const change::SweepRequest& request) {
    for (const std::string& text : request.templates) {
      begin_item();
      out_.text("template").text(text);
    }
    if (!request.templates.empty()) return;
    std::set<std::string_view> tables;
    for (const RuleIndex rule : request.rules) tables.insert(rules_.spec(rule).table);
    for (const std::string_view table : tables) {
      begin_item();
      out_.text("sweep").text(table).text(name_of(request.cause));
      out_.text(std::string_view(request.reason).substr(0, max_reason_bytes));
    }
  }

  void flush() {
    if (out_.size() > 0) send_(out_.take());
    out_ = {};
    rule_.reset();
  }

 private:
  void begin_item() {
    if (out_.size() >= full_message_bytes) flush();
    if (out_.size() > 0) return;
    out_.text(change_format).number(version_);
    out_.number(committed_at_ ? to_micros(*committed_at_) : 0);
    out_.number(std::exchange(rows_, 0));
  }

  const rules::RuleSet& rules_;
  const std::function<void(std::string_view)>& send_;
  std::optional<WallClock::time_point> committed_at_;
  uint64_t rows_;
  int version_ = plain_version;
  FieldWriter out_;
  std::optional<RuleIndex> rule_;
};

// Rules are named by their tables, and a key is deleted whatever template gave it. So publishers
// and workers can take new rules one by one, in any order.
class ChangeReader : public MessageReader {
 public:
  explicit ChangeReader(const rules::RuleSet& rules) : rules_(rules), all_(rules.all_rules()) {
    for (const RuleIndex rule : all_) {
      by_table_[rules.spec(rule).table].push_back(rule);
      if (!rules.spec(rule).database) own_database_ = rules.rule(rule).database;
    }
  }

  void read(std::string_view message, change::Batch& batch) override {
    if (message.size() > max_change_bytes) {
      throw corrupt("oversized message: it has more than {} bytes", max_change_bytes);
    }
    FieldReader in(message);
    in.expect_format(change_format, change_version);
    if (const auto micros = in.number<int64_t>("commit time"); micros > 0) {
      batch.committed_at = from_micros(micros);
    }
    batch.rows += in.number<uint32_t>("count of rows");
    std::optional<rules::Key> key;
    while (!in.at_end()) {
      const std::string_view tag = in.text("item tag");
      if (tag == "key" || tag == "field" || tag == "family") {
        if (!key) throw FieldReader::malformed("first key", "follows no table");
        key->name = in.text("key");
        key->field = tag == "field" ? std::optional(in.text("hash field")) : std::nullopt;
        key->is_family = tag == "family";
        if (key->is_family || !rules_.is_protected(key->name)) batch.keys.add(*key);
      } else if (tag == "table") {
        key = read_table(in);
      } else if (tag == "sweep") {
        read_sweep(in, batch);
      } else if (tag == "template") {
        read_template(in.text("template"), batch);
      } else {
        throw FieldReader::malformed("item tag", "is unknown");
      }
    }
  }

 private:
  [[nodiscard]] const std::vector<RuleIndex>& rules_of(std::string_view table) const {
    const auto found = by_table_.find(table);
    return found == by_table_.end() ? all_ : found->second;
  }

  rules::Key read_table(FieldReader& in) const {
    const RuleIndex rule = rules_of(in.text("table")).front();
    const auto database = in.number<int32_t>("database");
    if (database == workers_database) return {.database = own_database_, .rule = rule};
    if (!std::in_range<uint16_t>(database)) {
      throw FieldReader::malformed("database", "is not a number in range");
    }
    return {.database = static_cast<uint16_t>(database), .rule = rule};
  }

  void read_sweep(FieldReader& in, change::Batch& batch) const {
    const std::vector<RuleIndex>& swept = rules_of(in.text("table"));
    const auto& names = rules::sweep_cause_names;
    const auto* cause = std::ranges::find(names, in.text("sweep's cause"));
    if (cause == names.end()) throw FieldReader::malformed("sweep's cause", "is unknown");
    change::request_sweep(batch, static_cast<rules::SweepCause>(cause - names.begin()), swept,
                          in.text("sweep's reason").substr(0, max_reason_bytes));
  }

  // A worker that lacks it sweeps it when it gets it.
  void read_template(std::string_view text, change::Batch& batch) const {
    change::SweepRequest request{.cause = rules::SweepCause::start,
                                 .reason = "a template is new since the publisher's checkpoint",
                                 .templates = {std::string(text)}};
    std::ranges::copy_if(all_, std::back_inserter(request.rules), [&](RuleIndex rule) {
      return std::ranges::count(rules_.spec(rule).keys, text) > 0;
    });
    if (!request.rules.empty()) batch.sweeps.push_back(std::move(request));
  }

  const rules::RuleSet& rules_;
  std::vector<RuleIndex> all_;
  uint16_t own_database_ = 0;
  std::map<std::string, std::vector<RuleIndex>, std::less<>> by_table_;
};

}  // namespace

void write_changes(const change::Batch& batch, const rules::RuleSet& rules,
                   const std::function<void(std::string_view)>& send) {
  ChangeWriter writer(batch, rules, send);
  for (size_t i = 0; i < batch.keys.size(); ++i) writer.add(batch.keys[i]);
  for (const change::SweepRequest& request : batch.sweeps) writer.add(request);
  writer.flush();
}

std::unique_ptr<MessageReader> make_change_reader(const rules::RuleSet& rules) {
  return std::make_unique<ChangeReader>(rules);
}

}  // namespace lockstep::messages
