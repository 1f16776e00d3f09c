#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "rules/rule_spec.h"

namespace lockstep::test {

/// Draws tables t0 to t3, rules with a query, and writes. Values are few, so that most rows join.
/// Every result is fixed by the data, but for the order of its rows.
class Draw {
 public:
  static constexpr int tables = 4;

  explicit Draw(uint64_t seed) : random_(seed) {}

  /// From 0 to just below `count`.
  int below(int count) { return static_cast<int>(random_() % static_cast<uint64_t>(count)); }
  bool one_in(int count) { return below(count) == 0; }

  std::vector<std::string> schema();
  /// Its one key is `prefix` and a column. Its query need not be one that can be followed.
  rules::RuleSpec rule(const std::string& prefix);
  std::string write(int table);

  /// To be run with foreign_key_checks off, after schema(). The server may refuse some.
  std::vector<std::string> foreign_keys();
  /// A rule whose value is its own rows.
  rules::RuleSpec plain_rule(const std::string& prefix);
  /// Rows in place of those that have gone.
  std::vector<std::string> refill();
  /// A child comes or moves, and then its parent goes or changes.
  std::vector<std::string> adoption_and_loss();
  /// It leaves each table with the visible columns that it had. The server may refuse it.
  std::vector<std::string> migration();

 private:
  using Aliases = std::vector<std::string>;

  /// A foreign key from the column b to an id.
  struct Tie {
    std::string child;
    std::string parent;
  };

  std::string pick(const std::vector<std::string>& options);
  std::string table() { return "t" + std::to_string(below(tables)); }
  std::string alias() { return "x" + std::to_string(++aliases_); }
  std::string value(const std::string& column);
  std::string row(int id);
  std::string relation(int depth);
  std::string link(const std::string& own, const std::string& other);
  std::string condition(const Aliases& visible, int depth);
  std::string body(const std::string& anchor, int depth, Aliases& own);
  std::string query();
  std::string foreign_key();

  std::mt19937_64 random_;
  int aliases_ = 0;
  int constraints_ = 0;
  std::string collation_;
  std::vector<Tie> ties_;
};

}  // namespace lockstep::test
