#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sources/mysql/joins/plans.h"

namespace lockstep::joins {

/// The rules that the stream follows: the config's, and after them an internal one for each route
/// and view of the plans. An internal rule's "key" spells the values that its route starts from.
/// So DDL, cascades, XA and partial rows count on a joined table just as on a rule's own. No I/O.
class Followed {
 public:
  /// What an internal rule stands for.
  struct Link {
    const QueryPlan* plan = nullptr;
    const query::Watch* watch = nullptr;  ///< Null for a view, which has only DDL.
    const query::Route* route = nullptr;
  };

  /// Throws Error (invalid).
  Followed(std::shared_ptr<const rules::RuleSet> configured, Plans plans);
  Followed(const Followed&) = delete;
  Followed& operator=(const Followed&) = delete;

  [[nodiscard]] const std::shared_ptr<const rules::RuleSet>& rules() const { return rules_; }
  [[nodiscard]] const Plans& plans() const { return plans_; }

  [[nodiscard]] bool is_internal(rules::RuleIndex rule) const { return rule >= first_internal_; }
  [[nodiscard]] const Link& link(rules::RuleIndex rule) const {
    return links_.at(rule - first_internal_);
  }
  /// The config's rule that this one is or works for.
  [[nodiscard]] rules::RuleIndex owner(rules::RuleIndex rule) const {
    return is_internal(rule) ? link(rule).plan->rule : rule;
  }

  /// The values in an internal rule's key. Nothing if its row cannot affect the query.
  [[nodiscard]] std::optional<mysql::Row> values_in(const rules::Key& key) const;

  /// Appends the keys for rows of a plan's `key_columns`. False if some cannot be spelled.
  bool add_keys(const QueryPlan& plan, std::span<const mysql::Row> rows,
                rules::KeyBatch& keys) const;

 private:
  std::shared_ptr<const rules::RuleSet> configured_;
  Plans plans_;
  rules::RuleIndex first_internal_;
  std::vector<Link> links_;
  std::shared_ptr<const rules::RuleSet> rules_;
};

}  // namespace lockstep::joins
