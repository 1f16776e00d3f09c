#include "sources/mysql/cascades/logic/walk.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <utility>

#include "base/text.h"

namespace lockstep::cascades {
namespace {

constexpr size_t most_key_bytes = size_t{12} << 20;
constexpr std::string_view unknown_value = "a row lacks a value that a key needs";

/// The place of an event in its round, from 1, and of a row in the event. The snapshot's is zero.
using Order = std::pair<size_t, size_t>;

/// One link at work for one parent's row.
struct Step {
  size_t link = 0;
  size_t cause = 0;
  Order order;
  Image values;  ///< The parent's, before.
  bool removes = false;
  std::vector<std::optional<Value>> assigned;  ///< By column. Unset where the child keeps its own.

  auto operator<=>(const Step&) const = default;
};

/// A state that a child's row has had, and from when.
using Candidate = std::pair<const Image, Order>;

bool is_null(const Value& value) { return value.state == Value::State::null; }

Image values_of(const Link& link, const Image& row, size_t Link::Pair::* side) {
  Image values;
  values.reserve(link.columns.size());
  for (const Link::Pair& pair : link.columns) values.push_back(row[pair.*side]);
  return values;
}

// Values that the server takes for equal get one name. Nothing if they may be equal to any.
std::optional<std::string> bucket_of(const Link& link, const Image& values) {
  std::string bucket;
  for (size_t i = 0; i < values.size(); ++i) {
    const Link::Match match = link.columns[i].match;
    if (match > Link::Match::caseless) continue;
    if (values[i].state != Value::State::text) return std::nullopt;
    std::string text = values[i].text;
    if (match != Link::Match::exact) text.erase(text.find_last_not_of(' ') + 1);
    if (match == Link::Match::caseless) {
      if (std::ranges::any_of(text, [](char c) { return c < ' ' || c > '~'; })) return std::nullopt;
      text = ascii_lower(text);
    }
    bucket += text + '\0';
  }
  return bucket;
}

/// Items by bucket_of().
template <typename Item>
class Buckets {
 public:
  using Name = std::optional<std::string>;

  void add(const Name& name, const Item& item) { items_[name].push_back(&item); }

  template <typename Visit>
  void for_each_match(const Name& name, const Visit& visit) const {
    const auto visit_all = [&](const auto& bucket) {
      for (const Item* item : bucket.second) visit(*item);
    };
    if (!name) {
      std::ranges::for_each(items_, visit_all);
      return;
    }
    for (const auto& found : {items_.find(name), items_.find(std::nullopt)}) {
      if (found != items_.end()) visit_all(*found);
    }
  }

 private:
  std::map<Name, std::vector<const Item*>> items_;
};

/// Brings each step together with each candidate that is no later and may match it, until nothing
/// new comes of it. So the order of the work does not matter, and cycles end. A row that has moved
/// away still counts where it was, which costs a needless delete at worst.
class Walk {
 public:
  Walk(const rules::RuleSet& rules, const Round& round, const Finder& find, size_t most_rows)
      : rules_(rules),
        round_(round),
        graph_(*round.events.front()->layout().graph),
        find_(find),
        budget_(most_rows),
        outcomes_(round.causes.size()) {}

  std::optional<Walked> run() {
    for (size_t cause = 0; cause < outcomes_.size(); ++cause) begin(cause);
    while (!exhausted_ && !fresh_.empty()) {
      for (const auto& [link, steps] : std::exchange(fresh_, {})) start(link, steps);
      for (; !exhausted_ && !meetings_.empty(); meetings_.pop_front()) {
        apply(*meetings_.front().first, meetings_.front().second->first, unknown_value);
      }
    }
    if (exhausted_) return std::nullopt;
    return Walked{std::move(outcomes_), std::move(survivors_)};
  }

 private:
  struct LinkState {
    Buckets<Step> steps;
    Buckets<Candidate> candidates;
    std::map<Image, std::string> asked;  // With the reason if the lookup failed.
  };
  struct TableState {
    std::map<Image, Order> candidates;
    std::vector<size_t> links;  // Those of which it is the child.
    bool has_later_rows = false;
  };

  bool spend() {
    exhausted_ = exhausted_ || budget_-- == 0;
    return !exhausted_;
  }

  void begin(size_t cause) {
    const size_t place = round_.causes[cause];
    const Event& event = *round_.events[place];
    Order order(place + 1, 0);
    event.read([&](const RowChange& change) {
      ++order.second;
      if (change.before && fire(event.layout().table, change, cause, order)) {
        ++outcomes_[cause].parents;
      }
    });
  }

  /// Makes the steps that a changed row sets off, and says whether there are any.
  bool fire(size_t table, const RowChange& change, size_t cause, Order order) {
    bool fired = false;
    for (const size_t index : graph_.tables[table].links) {
      const Link& link = graph_.links[index];
      const Effect effect = change.after ? link.on_update : link.on_delete;
      const auto is_changed = [&](const Link::Pair& pair) { return change.changed[pair.parent]; };
      if (effect == Effect::none) continue;
      if (change.after && std::ranges::none_of(link.columns, is_changed)) continue;
      Step step{index, cause, order, values_of(link, *change.before, &Link::Pair::parent),
                effect == Effect::remove};
      if (std::ranges::any_of(step.values, is_null) || !spend()) continue;
      for (const Link::Pair& pair : link.columns) {
        std::optional<Value>& assigned = step.assigned.emplace_back();
        if (effect == Effect::nullify) assigned = {Value::State::null};
        if (effect != Effect::copy || !is_changed(pair)) continue;
        const Value& value = (*change.after)[pair.parent];
        assigned = pair.copies || is_null(value) ? value : Value();
      }
      const auto [kept, added] = steps_.insert(std::move(step));
      if (added) fresh_[index].push_back(&*kept);
      fired = true;
    }
    return fired;
  }

  [[nodiscard]] bool can_look_up(const Step& step) const {
    const Link& link = graph_.links[step.link];
    for (size_t i = 0; i < link.columns.size(); ++i) {
      const Field& field = graph_.tables[link.parent].fields[link.columns[i].parent];
      const Value& value = step.values[i];
      if (value.state != Value::State::text || link.columns[i].match == Link::Match::foreign ||
          (field.lossy && value.text.find('?') != std::string::npos)) {
        return false;
      }
    }
    return graph_.tables[link.child].looked_up;
  }

  void start(size_t index, const std::vector<const Step*>& steps) {
    LinkState& state = links_[index];
    std::vector<Image> wanted;
    for (const Step* step : steps) {
      if (can_look_up(*step) && state.asked.emplace(step->values, "").second) {
        wanted.push_back(step->values);
      }
    }
    if (!wanted.empty() && !exhausted_) look_up(index, wanted);
    for (const Step* step : steps) {
      const auto asked = state.asked.find(step->values);
      if (asked == state.asked.end()) {
        apply(*step, stand_in(*step), lost_.empty() ? unknown_value : lost_);
      } else if (!asked->second.empty()) {
        apply(*step, stand_in(*step), asked->second);
      } else {
        const auto bucket = bucket_of(graph_.links[index], step->values);
        state.steps.add(bucket, *step);
        state.candidates.for_each_match(bucket, [&](const Candidate& row) { meet(*step, row); });
      }
    }
  }

  void look_up(size_t index, const std::vector<Image>& wanted) {
    const Link& link = graph_.links[index];
    Children found = find_(link, wanted);
    if (!found.why_not.empty()) {
      for (const Image& values : wanted) links_[index].asked[values] = found.why_not;
      lost_ = found.why_not;
      return;
    }
    if (!std::exchange(state_of(link.child).has_later_rows, true)) add_later_rows(link.child);
    for (Image& row : found.rows) add_candidate(link.child, std::move(row), {});
  }

  /// One row for all the children that a step may have: only the link's own columns are known.
  [[nodiscard]] Image stand_in(const Step& step) const {
    const Link& link = graph_.links[step.link];
    Image row(graph_.tables[link.child].fields.size());
    for (size_t i = 0; i < link.columns.size(); ++i) {
      if (link.columns[i].match == Link::Match::exact) row[link.columns[i].child] = step.values[i];
    }
    return row;
  }

  TableState& state_of(size_t table) {
    const auto [place, added] = tables_.try_emplace(table);
    TableState& state = place->second;
    if (!added) return state;
    for (size_t i = 0; i < graph_.links.size(); ++i) {
      if (graph_.links[i].child == table) state.links.push_back(i);
    }
    return state;
  }

  void add_candidate(size_t table, Image row, Order since) {
    TableState& state = state_of(table);
    const auto [place, added] = state.candidates.try_emplace(std::move(row), since);
    if (!added && place->second <= since) return;
    place->second = since;
    const Candidate& candidate = *place;
    for (const size_t index : state.links) {
      const Link& link = graph_.links[index];
      const Image values = values_of(link, candidate.first, &Link::Pair::child);
      if (std::ranges::any_of(values, is_null)) continue;
      const auto bucket = bucket_of(link, values);
      if (added) links_[index].candidates.add(bucket, candidate);
      links_[index].steps.for_each_match(bucket, [&](const Step& step) { meet(step, candidate); });
    }
  }

  /// Adds the rows of a table that the snapshot may lack.
  void add_later_rows(size_t table) {
    for (const Survivor& survivor : round_.survivors) {
      if (survivor.table == table) add_candidate(table, survivor.image, {});
    }
    for (size_t place = 0; place < round_.events.size(); ++place) {
      if (round_.events[place]->layout().table != table) continue;
      Order order(place + 1, 0);
      round_.events[place]->read([&](const RowChange& change) {
        ++order.second;
        const bool is_new = !change.before || std::ranges::count(change.changed, true) > 0;
        if (change.after && is_new) add_candidate(table, *change.after, order);
      });
    }
  }

  void meet(const Step& step, const Candidate& candidate) {
    if (candidate.second <= step.order && spend()) meetings_.emplace_back(&step, &candidate);
  }

  void apply(const Step& step, const Image& row, std::string_view why) {
    const Link& link = graph_.links[step.link];
    const Table& child = graph_.tables[link.child];
    const RowChange change = step.removes ? RowChange{.before = row} : updated(step, row);
    const auto is_changed = [&](size_t field) { return change.changed[field]; };
    for (const Use& use : child.uses) {
      if (change.after && std::ranges::none_of(use.watched, is_changed)) continue;
      add_keys(step, use, row, why);
      if (change.after) add_keys(step, use, *change.after, why);
    }
    if (change.after && child.looked_up) {
      survivors_.push_back({link.child, *change.after, round_.events[step.order.first - 1]->stamp});
      add_candidate(link.child, *change.after, step.order);
    }
    fire(link.child, change, step.cause, step.order);
  }

  [[nodiscard]] RowChange updated(const Step& step, const Image& row) const {
    const Link& link = graph_.links[step.link];
    const std::vector<Field>& fields = graph_.tables[link.child].fields;
    Image after = row;
    std::vector<bool> changed(row.size());
    const auto set = [&](size_t field, const Value& value) {
      after[field] = value;
      changed[field] = true;
    };
    for (size_t i = 0; i < fields.size(); ++i) {
      if (fields[i].generated) set(i, {});
    }
    for (size_t i = 0; i < link.columns.size(); ++i) {
      if (const std::optional<Value>& value = step.assigned[i]) {
        const size_t assigned = link.columns[i].child;
        for (size_t j = 0; j < fields.size(); ++j) {
          if (fields[j].column == fields[assigned].column) set(j, j == assigned ? *value : Value());
        }
      }
    }
    return {row, std::move(after), std::move(changed)};
  }

  void add_keys(const Step& step, const Use& use, const Image& row, std::string_view why) {
    const Table& table = graph_.tables[graph_.links[step.link].child];
    Image inputs;
    for (const size_t field : use.inputs) inputs.push_back(row[field]);
    if (!spelled_.emplace(step.cause, step.removes, &use, std::move(inputs)).second) return;
    rules::NamedValues named{{"@schema", table.name.schema}, {"@table", table.name.table}};
    for (const size_t field : use.inputs) {
      if (row[field].state == Value::State::unknown) continue;
      named[table.fields[field].name] =
          is_null(row[field]) ? std::nullopt : std::optional(row[field].text);
    }
    Outcome& outcome = outcomes_[step.cause];
    key_bytes_ -= outcome.keys.bytes();
    if (!rules_.add_keys(use.rule, named, outcome.keys)) {
      const change::Removal removal{table.name.schema, table.name.table, table.primary_key};
      if (!step.removes || table.primary_key.empty() ||
          outcome.checked.emplace(use.rule, removal).first->second != removal) {
        outcome.swept.insert(use.rule);
      }
      if (outcome.why.empty()) outcome.why = why;
    }
    key_bytes_ += outcome.keys.bytes();
    exhausted_ = exhausted_ || key_bytes_ > most_key_bytes;
  }

  const rules::RuleSet& rules_;
  const Round& round_;
  const Graph& graph_;
  const Finder& find_;
  size_t budget_;
  size_t key_bytes_ = 0;
  bool exhausted_ = false;
  std::string lost_;  // Why the latest lookup failed.

  std::set<Step> steps_;
  std::map<size_t, std::vector<const Step*>> fresh_;  // By link.
  std::deque<std::pair<const Step*, const Candidate*>> meetings_;
  std::map<size_t, LinkState> links_;
  std::map<size_t, TableState> tables_;
  std::set<std::tuple<size_t, bool, const Use*, Image>> spelled_;
  std::vector<Outcome> outcomes_;
  std::vector<Survivor> survivors_;
};

}  // namespace

std::optional<Walked> walk(const rules::RuleSet& rules, const Round& round, const Finder& find,
                           size_t most_rows) {
  return Walk(rules, round, find, most_rows).run();
}

Outcome walk_without_lookups(const rules::RuleSet& rules, std::shared_ptr<const Event> cause,
                             const std::string& why) {
  const Round round{.events = {std::move(cause)}, .causes = {0}};
  const auto refuse = [&](const Link&, std::span<const Image>) { return Children{.why_not = why}; };
  if (auto walked = walk(rules, round, refuse, std::numeric_limits<size_t>::max())) {
    return std::move(walked->outcomes.front());
  }
  const Event& event = *round.events.front();
  Outcome outcome{.why = "it has too many keys", .parents = 1};
  for (const size_t table : event.reach().tables) {
    for (const Use& use : event.layout().graph->tables[table].uses) outcome.swept.insert(use.rule);
  }
  return outcome;
}

}  // namespace lockstep::cascades
