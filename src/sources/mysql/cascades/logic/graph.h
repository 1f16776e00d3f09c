#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "query/sql_tokens.h"
#include "row/json.h"
#include "rules/key_batch.h"

namespace lockstep::cascades {

using query::TableName;

/// What is known of one field of a row.
struct Value {
  enum class State { unknown, null, text };

  State state = State::unknown;
  std::string text;

  auto operator<=>(const Value&) const = default;
};

/// A value for each field of a table, or for each column of a link.
using Image = std::vector<Value>;

/// Something that a key or a foreign key reads from a row.
struct Field {
  /// How SQL spells it. `none` if the column is missing, or has no dependable text.
  enum class Form { none, number, bits, text, bytes };

  std::string name;    ///< As in rules::Input, and in lower case unless it is a JSON path.
  std::string column;  ///< In lower case.
  std::optional<std::vector<row::JsonPath::Step>> path;
  Form form = Form::none;
  bool generated = false;
  bool lossy = false;  ///< A "?" in its text may stand for another character.

  bool operator==(const Field&) const = default;
};

/// A rule of a table.
struct Use {
  rules::RuleIndex rule = 0;
  std::vector<size_t> inputs;   ///< The fields that its keys are made of.
  std::vector<size_t> watched;  ///< The fields whose change by a foreign key matters to it.

  bool operator==(const Use&) const = default;
};

struct Table {
  TableName name;
  std::vector<Field> fields;
  std::vector<Use> uses;
  std::vector<size_t> links;  ///< Those of which it is the parent.
  /// Its keys, or its own children, depend on more than a parent's row tells.
  bool looked_up = false;
  std::vector<std::string> primary_key;  ///< Empty if it is not known.

  bool operator==(const Table&) const = default;
};

/// What a foreign key does to a child's row.
enum class Effect { none, remove, copy, nullify };

/// A foreign key.
struct Link {
  /// Which texts of the two columns the server may take for equal.
  enum class Match {
    exact,
    padded,    ///< Also those that differ in trailing spaces.
    caseless,  ///< Also in ASCII case, and any that are not ASCII.
    collated,  ///< Any.
    foreign,   ///< Any, and SQL cannot find the one by the other: their types differ.
  };
  struct Pair {
    size_t parent = 0;
    size_t child = 0;
    Match match = Match::foreign;
    bool copies = false;  ///< ON UPDATE CASCADE gives the child the parent's very text.

    bool operator==(const Pair&) const = default;
  };

  size_t parent = 0;
  size_t child = 0;
  std::vector<Pair> columns;
  Effect on_delete = Effect::none;
  Effect on_update = Effect::none;

  bool operator==(const Link&) const = default;
};

/// The foreign keys that can change the rules' rows, and what must be known of those rows.
struct Graph {
  /// What a change can lead to.
  struct Reach {
    std::set<size_t> tables;
    std::set<size_t> updated;  ///< Those whose rows may live on with other values.
    bool needs_lookup = false;
  };

  std::vector<Table> tables;  ///< Sorted by name.
  std::vector<Link> links;

  [[nodiscard]] std::optional<size_t> find(const TableName& name) const;
  /// Of a delete from `table`, or else of an update.
  [[nodiscard]] Reach reach(size_t table, bool is_delete) const;
  [[nodiscard]] bool needs_snapshots() const;
  /// The rules that some cascade is bound to sweep, as it has no way to find their rows.
  [[nodiscard]] std::set<rules::RuleIndex> swept_rules(bool has_snapshots) const;

  /// Sets Table::looked_up, once the rest is filled in.
  void choose_lookups();

  bool operator==(const Graph&) const = default;
};

}  // namespace lockstep::cascades
