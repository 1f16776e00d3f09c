#include "sources/mysql/statements/alteration.h"

#include <utility>

#include "base/text.h"

namespace lockstep::statements {
namespace {

using Clause = Alteration::Clause;

/// Each take_ function returns false if it does not understand what it finds.
class ClauseParser {
 public:
  explicit ClauseParser(query::SqlTokens tokens) : tokens_(tokens) {}

  std::optional<Alteration> parse() {
    const auto says = [&](std::string_view phrase) {
      return query::SqlTokens(tokens_).find(phrase);
    };
    found_.may_add_cascade =
        says("references") && (says("cascade") || says("set null") || says("set default"));
    while (!tokens_.done()) {
      if (!take_clause() || !at_end(0)) return std::nullopt;
      tokens_.take(",");
    }
    if (tokens_.unterminated()) return std::nullopt;
    return std::move(found_);
  }

 private:
  bool take_clause() {
    if (tokens_.take("add")) return take_add();
    if (tokens_.take("drop")) return take_drop();
    if (tokens_.take("alter")) return take_alter();
    if (tokens_.take("modify")) return take_redefinition(/*names_twice=*/false);
    if (tokens_.take("change")) return take_redefinition(/*names_twice=*/true);
    if (tokens_.take("rename column")) return take_rename();
    if (tokens_.take("convert to")) {
      found_.converts_text = true;
      return take_options();
    }
    if (tokens_.take_any({"rename index", "rename key", "enable keys", "disable keys",
                          "analyze partition", "optimize partition", "rebuild partition"})) {
      return skip_rest();
    }
    return take_options();
  }

  bool take_add() {
    if (tokens_.take("constraint")) {
      tokens_.take("if not exists");
      if (!tokens_.at_any({"unique", "foreign", "check", "primary"})) tokens_.skip();
      return take_key();
    }
    if (take_key()) return true;
    // These three are not reserved, and start clauses of MariaDB's.
    if (!tokens_.take("column") && tokens_.at_any({"period", "system", "vector"})) return false;
    const bool optional = tokens_.take("if not exists");
    if (!tokens_.take("(")) return take_new_column(optional);
    do {
      if (!take_key() && (tokens_.at_any({"constraint", "period"}) || !take_new_column(optional))) {
        return false;
      }
    } while (tokens_.take(","));
    return tokens_.take(")");
  }

  bool take_key() {
    if (tokens_.take_any(
            {"index", "key", "fulltext", "spatial", "unique", "foreign", "check", "partition"})) {
      return skip_rest();
    }
    if (!tokens_.take("primary")) return false;
    const int depth = tokens_.depth();
    while (!at_end(depth) && !tokens_.at("(")) tokens_.skip();
    while (tokens_.depth() == depth ? tokens_.take("(") : tokens_.take(",")) {
      found_.primary_key.push_back(tokens_.take_name().value_or(""));
      skip_rest();
    }
    tokens_.take(")");
    return skip_rest();
  }

  bool take_new_column(bool optional) {
    Clause clause{.kind = Clause::Kind::add, .optional = optional};
    return take_column(clause) && take_definition(std::move(clause));
  }

  bool take_drop() {
    if (tokens_.take_any({"index", "key", "check"})) return skip_rest();
    if (tokens_.take("primary key")) {  // A cascade's sweep relies on it, so it is read again.
      found_.dropped_constraints.emplace_back("PRIMARY");
      return skip_rest();
    }
    if (tokens_.take_any({"foreign key", "constraint"})) {
      tokens_.take("if exists");
      std::optional<std::string> name = tokens_.take_name();
      if (name) found_.dropped_constraints.push_back(std::move(*name));
      return name.has_value();
    }
    // DROP PARTITION p and the like end here, since more follows what is taken for the column.
    Clause clause = start(Clause::Kind::drop);
    if (!take_column(clause)) return false;
    tokens_.take_any({"restrict", "cascade"});
    return keep(std::move(clause));
  }

  bool take_alter() {
    if (tokens_.take_any({"index", "key", "check", "constraint"})) return skip_rest();
    Clause clause = start(Clause::Kind::redefine);
    if (!take_column(clause)) return false;
    if (tokens_.take_any({"set default", "drop default"})) return skip_rest();
    return tokens_.take_any({"set visible", "set invisible"}) && keep(std::move(clause));
  }

  bool take_redefinition(bool names_twice) {
    Clause clause = start(Clause::Kind::redefine);
    return take_column(clause) && (!names_twice || take_name(clause.new_name)) &&
           take_definition(std::move(clause));
  }

  bool take_rename() {
    Clause clause = start(Clause::Kind::rename);
    return take_column(clause) && tokens_.take("to") && take_name(clause.new_name) &&
           keep(std::move(clause));
  }

  // The server's own reading of the definition is compared later, so only its place matters here.
  bool take_definition(Clause clause) {
    const int depth = tokens_.depth();
    if (tokens_.kind() != query::SqlTokens::Kind::word) return false;
    clause.type = ascii_lower(tokens_.text());
    while (!at_end(depth)) {
      if (tokens_.depth() == depth && tokens_.take("first")) {
        clause.after = "";
      } else if (tokens_.depth() == depth && tokens_.take("after")) {
        if (!take_name(clause.after.emplace())) return false;
      } else {
        tokens_.skip();
      }
    }
    return keep(std::move(clause));
  }

  // Table options need no comma between them.
  bool take_options() {
    do {
      if (tokens_.take("force")) continue;
      tokens_.take("default");
      const bool is_engine = tokens_.take("engine");
      if (!is_engine &&
          !tokens_.take_any({"algorithm", "lock", "comment", "auto_increment", "row_format",
                             "key_block_size", "character set", "charset", "collate",
                             "stats_persistent", "stats_auto_recalc", "stats_sample_pages"})) {
        return false;
      }
      tokens_.take("=");
      // Another engine may drop the rows, or the foreign keys.
      if (is_engine && !tokens_.at_any({"innodb", "'innodb'", "`innodb`", "\"innodb\""})) {
        return false;
      }
      tokens_.skip();
    } while (!at_end(0));
    return true;
  }

  Clause start(Clause::Kind kind) {
    tokens_.take("column");
    return {.kind = kind, .optional = tokens_.take("if exists")};
  }

  bool take_column(Clause& clause) {
    if (!take_name(clause.column)) return false;
    clause.new_name = clause.column;
    return true;
  }

  bool take_name(std::string& name) {
    name = tokens_.take_name().value_or("");
    return !name.empty() && !tokens_.at(".");
  }

  bool keep(Clause clause) {
    found_.clauses.push_back(std::move(clause));
    return true;
  }

  /// Whether an item of the list at this depth of parentheses ends here.
  [[nodiscard]] bool at_end(int depth) const {
    return tokens_.done() || (tokens_.depth() == depth && tokens_.at_any({",", ")"}));
  }

  bool skip_rest() {
    for (const int depth = tokens_.depth(); !at_end(depth);) tokens_.skip();
    return true;
  }

  query::SqlTokens tokens_;
  Alteration found_;
};

}  // namespace

std::optional<Alteration> parse_alteration(query::SqlTokens tokens) {
  return ClauseParser(tokens).parse();
}

}  // namespace lockstep::statements
