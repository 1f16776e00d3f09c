#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "change/source.h"
#include "rules/rule_set.h"
#include "sources/mysql/cascades/logic/event.h"

namespace lockstep::cascades {

/// What one cause's cascade asks for.
struct Outcome {
  rules::KeyBatch keys;
  std::set<rules::RuleIndex> swept;  ///< The rules with keys that cannot be known.
  /// More such rules, of which it has only deleted rows.
  std::map<rules::RuleIndex, change::Removal> checked;
  std::string why;     ///< Why they cannot.
  size_t parents = 0;  ///< The cause's rows that may have had children.

  [[nodiscard]] bool is_exact() const { return swept.empty() && checked.empty(); }
};

/// A child's row as a cascade left it, which no event shows.
struct Survivor {
  size_t table = 0;
  Image image;
  Stamp stamp;
};

/// Cascades to be followed together from one snapshot. All of it is of one graph.
struct Round {
  /// In the log's order: the causes, and all changes of children that the snapshot may lack.
  Events events;
  std::vector<size_t> causes;       ///< Places in `events`.
  std::vector<Survivor> survivors;  ///< Of earlier rounds.
};

struct Walked {
  std::vector<Outcome> outcomes;  ///< By cause.
  std::vector<Survivor> survivors;
};

/// The rows of a snapshot that one link finds.
struct Children {
  std::vector<Image> rows;
  std::string why_not;  ///< Set if they cannot be had.
};
using Finder = std::function<Children(const Link& link, std::span<const Image> values)>;

/// Follows cascades level by level, with one call of `find` for each link on a level. It errs only
/// towards more keys. Nothing if more than `most_rows` are involved.
std::optional<Walked> walk(const rules::RuleSet& rules, const Round& round, const Finder& find,
                           size_t most_rows);

/// What the cause's own rows tell. `why` is the reason for any sweep.
Outcome walk_without_lookups(const rules::RuleSet& rules, std::shared_ptr<const Event> cause,
                             const std::string& why);

}  // namespace lockstep::cascades
