#include "query/graph.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "query/restrictions.h"

namespace lockstep::query {
namespace {

using Kind = Expression::Kind;

// Views and CTEs are read anew at each use, so a short query can stand for a huge one.
constexpr size_t max_work = 200'000;
// Their nesting adds up too. This is enough for a query at the parser's limits, and fits any stack.
constexpr size_t max_depth = 8 * max_nesting;
constexpr size_t names_a_unit = 16;  // To compare so many is one unit of that work.

/// What a query gives to the one around it.
struct Outputs {
  Fields fields;
  bool ordered = true;  ///< The fields are in the server's order. Not so for `*` with USING.
  /// Those of its WHERE that are about the queries around it, and hold if it has a row.
  Equalities of_outer_rows;
};

/// The CTEs that a place can name, as a chain from the last one defined.
struct Common {
  const CommonTable* table;
  const Common* earlier;
  Scope* outer;
  bool recursive;
};

/// The query's text, or a view's.
struct Text {
  std::string_view sql;
  std::string schema;
  std::optional<size_t> view_at;  ///< Where the rule's query names the view.
};

struct Context {
  const Text& text;
  const Common* common;
  Scope* outer;
};

/// One SELECT's joins, as they are found.
struct Joins {
  std::vector<Condition> conditions;
  bool has_using = false;
};

/// How an expression's value is used.
enum class Use { condition, row_value, grouped_value };

void mark_nullable(Fields& fields) {
  for (Field& field : fields) field.operand.nullable = true;
}

void mark_never_null(Fields& fields, const Equalities& holding) {
  for (Field& field : fields) {
    Operand& operand = field.operand;
    operand.nullable &=
        operand.origins.empty() || std::ranges::none_of(holding, [&](const Equality& equality) {
          return equality.subject.source == operand.source &&
                 equality.subject.origins == operand.origins;
        });
  }
}

std::span<const Expression> cells_of(const Expression& value) {
  return value.kind == Kind::row ? std::span(value.parts) : std::span(&value, 1);
}

/// Counts one level of recursion while it lives.
class Descent {
 public:
  explicit Descent(size_t& depth) : depth_(depth) { ++depth_; }
  ~Descent() { --depth_; }
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;

 private:
  size_t& depth_;
};

class Analyser {
 public:
  Analyser(const Definition& root, const Definitions& definitions) : definitions_(definitions) {
    graph_.nodes.push_back({&root});
  }

  Graph run(const Text& text) {
    const Query whole = parse(text.sql);
    read(query(whole, {text, nullptr, nullptr}).fields);
    return std::move(graph_);
  }

 private:
  void read(const Operand& operand) {
    for (const Origin& origin : operand.reads) graph_.nodes[origin.node].read.insert(origin.column);
  }

  void read(const Fields& fields) {
    for (const Field& field : fields) read(field.operand);
  }

  void spend(size_t work, const Text& text, size_t at) {
    work_ += work;
    if (work_ <= max_work && depth_ <= max_depth && graph_.nodes.size() <= max_tables + 1) return;
    throw refusal(
        text.sql, at,
        fmt::format(
            "the query is too large, counting each use of its views and CTEs: split it into "
            "queries of at most {} tables, with fewer columns and conditions",
            max_tables));
  }

  // Of fields whose order is in doubt, no more can be said than that they are read.
  Fields by_position(Outputs outputs) {
    if (outputs.ordered) return std::move(outputs.fields);
    read(outputs.fields);
    for (Field& field : outputs.fields) field.operand = {};
    return std::move(outputs.fields);
  }

  Outputs query(const Query& whole, Context context) {
    const Descent descent(depth_);
    spend(1 + whole.with.size(), context.text, whole.at);
    std::vector<Common> chain;
    chain.reserve(whole.with.size());
    for (const CommonTable& table : whole.with) {
      chain.push_back({&table, context.common, context.outer, whole.recursive});
      context.common = &chain.back();
    }
    Outputs outputs = whole.select ? select(*whole.select, context) : branches(whole, context);
    if (!whole.order_by.empty()) {
      if (!whole.select) read(outputs.fields);
      Scope scope{outputs.fields, context.outer};
      for (const Expression& item : whole.order_by) use(item, Use::grouped_value, scope, context);
    }
    for (Field& field : outputs.fields) field.operand.separable &= !whole.limited;
    return outputs;
  }

  Outputs branches(const Query& whole, const Context& context) {
    Outputs first = query(whole.branches.front(), context);
    if (whole.branches.size() == 1) return first;
    Fields united = by_position(std::move(first));
    for (const Query& branch : std::span(whole.branches).subspan(1)) {
      const Fields next = by_position(query(branch, context));
      if (next.size() != united.size()) {
        throw refusal(context.text.sql, branch.at, "this branch has another number of columns");
      }
      for (size_t i = 0; i < next.size(); ++i) unite(united[i].operand, next[i].operand);
    }
    if (whole.merges || whole.subtracts) read(united);
    if (whole.subtracts) {
      for (Field& field : united) field.operand = {};
    }
    return {std::move(united)};
  }

  // Branches of different types are converted, and then compare as neither does.
  static void unite(Operand& united, const Operand& next) {
    std::ranges::copy(next.reads, std::back_inserter(united.reads));
    if (united.origins.empty() || next.origins.empty() ||
        !compare_alike(*united.origins.front().column, *next.origins.front().column)) {
      united.origins.clear();
    } else {
      std::ranges::copy(next.origins, std::back_inserter(united.origins));
    }
    united.separable &= next.separable;
    united.nullable |= next.nullable;
    united.merged = true;
  }

  Outputs select(const Select& block, const Context& context) {
    Joins joins;
    Scope scope{.outer = context.outer};
    const size_t first = next_source_;
    if (block.from) scope.fields = from(*block.from, joins, context);
    Condition where{.left = {first, next_source_}};
    if (block.where) where.equalities = use(*block.where, Use::condition, scope, context);
    joins.conditions.push_back(where);
    restrict_rows(graph_, joins.conditions);

    scope.select = &block;
    Outputs outputs = items(block, joins, scope, context);
    spend(outputs.fields.size() * where.equalities.size() / names_a_unit, context.text,
          block.items.front().value.at);
    mark_never_null(outputs.fields, where.equalities);
    scope.is_late = true;
    for (const auto* list : {&block.group_by, &block.later}) {
      for (const Expression& item : *list) {
        use(item, Use::grouped_value, scope, context);
        scope.names_outputs |= item.kind == Kind::integer || item.kind == Kind::string;
      }
    }
    if (block.distinct || scope.names_outputs) read(outputs.fields);
    const bool grouped = scope.aggregated || !block.group_by.empty();
    if (grouped) group(block, scope, outputs, context);
    for (Field& field : outputs.fields) {
      Operand& operand = field.operand;
      if (!where.left.has(operand.source)) operand.origins.clear();
      operand.separable &= !scope.windowed;
      operand.merged |= block.distinct;
    }
    if (grouped) return outputs;
    std::ranges::copy_if(where.equalities, std::back_inserter(outputs.of_outer_rows),
                         [&](const Equality& equality) { return equality.subject.source < first; });
    return outputs;
  }

  Outputs items(const Select& block, const Joins& joins, Scope& scope, const Context& context) {
    Outputs outputs;
    for (const auto& [value, alias] : block.items) {
      if (value.kind == Kind::star) {
        const Fields all = star(value, scope, context);
        if (all.empty()) throw refusal(context.text.sql, value.at, "FROM has no such table");
        std::ranges::copy(all, std::back_inserter(outputs.fields));
        outputs.ordered &= !joins.has_using;
        continue;
      }
      const std::string own_name = value.name.empty() ? "" : value.name.back();
      Field field{.name = ascii_lower(alias.empty() ? own_name : alias)};
      if (value.kind == Kind::column) {
        field.operand = column(value, scope, context);
      } else {
        use(value, Use::grouped_value, scope, context);
      }
      outputs.fields.push_back(std::move(field));
    }
    for (Field& field : outputs.fields) field.shadowed = false;
    return outputs;
  }

  Fields star(const Expression& value, const Scope& scope, const Context& context) {
    Fields all = expand_star(value.name, scope.fields);
    spend(all.size() + (scope.fields.size() / names_a_unit), context.text, value.at);
    for (const Field& field : all) {
      for (const Origin& origin : field.operand.reads) graph_.nodes[origin.node].under_star = true;
    }
    return all;
  }

  // Only a column of GROUP BY keeps the groups apart, and the columns of a table whose unique key
  // is there. Any other is that of some row of its group.
  void group(const Select& block, const Scope& scope, Outputs& outputs, const Context& context) {
    std::vector<std::vector<Origin>> keys;
    Scope tables{scope.fields};
    for (const Expression& item : block.group_by) {
      spend(outputs.fields.size() / names_a_unit, context.text, item.at);
      const auto place = parse_number<size_t>(item.kind == Kind::integer ? item.text : "");
      if (place && outputs.ordered && *place - 1 < outputs.fields.size()) {
        keys.push_back(outputs.fields[*place - 1].operand.origins);
      } else if (item.kind == Kind::column) {
        keys.push_back(group_key(item, tables, outputs.fields, context));
      }
    }
    const std::set<size_t> fixed = nodes_fixed_by(keys);
    for (Field& field : outputs.fields) {
      Operand& operand = field.operand;
      operand.merged = true;
      const bool is_key = std::ranges::find(keys, operand.origins) != keys.end() ||
                          (operand.origins.size() == 1 && fixed.contains(operand.origins[0].node));
      if (block.rollup || !is_key) operand = {.reads = operand.reads};
    }
  }

  /// Those that have at most one row in each group. A unique key may repeat a NULL.
  [[nodiscard]] std::set<size_t> nodes_fixed_by(
      const std::vector<std::vector<Origin>>& keys) const {
    std::map<size_t, std::set<std::string>> grouped;
    for (const std::vector<Origin>& key : keys) {
      if (key.size() == 1 && !key[0].column->nullable)
        grouped[key[0].node].insert(key[0].column->name);
    }
    std::set<size_t> fixed;
    for (const auto& [node, names] : grouped) {
      if (graph_.nodes[node].table->is_unique(names)) fixed.insert(node);
    }
    return fixed;
  }

  // A name may be an alias and a column at once, and then the two must agree.
  std::vector<Origin> group_key(const Expression& item, Scope& tables, const Fields& outputs,
                                const Context& context) {
    const auto alias = item.name.size() > 1
                           ? outputs.end()
                           : std::ranges::find(outputs, ascii_lower(item.name[0]), &Field::name);
    if (alias == outputs.end()) {
      return find(item, tables, context).value_or(Operand()).origins;
    }
    const bool agrees = std::ranges::all_of(tables.fields, [&](const Field& field) {
      return field.name != alias->name || field.shadowed ||
             field.operand.origins == alias->operand.origins;
    });
    return agrees ? alias->operand.origins : std::vector<Origin>();
  }

  Fields from(const From& item, Joins& joins, const Context& context, const Fields& left = {}) {
    const Descent descent(depth_);
    if (!item.sides.empty()) return joined(item, joins, context, left);
    Scope beside{left, context.outer};
    Outputs outputs;
    if (item.kind == From::Kind::table) {
      outputs = named_table(item, context);
    } else {
      Scope* outer = item.kind == From::Kind::lateral ? &beside : context.outer;
      outputs = renamed(query(*item.query, {context.text, context.common, outer}), item.columns,
                        context.text, item.at);
    }
    spend(outputs.fields.size(), context.text, item.at);
    for (Field& field : outputs.fields) {
      if (item.kind != From::Kind::table) field.schema.clear();
      field.table = item.alias.empty() ? item.table.table : item.alias;
      field.operand.source = next_source_;
    }
    ++next_source_;
    joins.has_using |= !outputs.ordered;
    return std::move(outputs.fields);
  }

  Outputs renamed(Outputs outputs, const std::vector<std::string>& names, const Text& text,
                  size_t at) {
    if (names.empty()) return outputs;
    Fields fields = by_position(std::move(outputs));
    if (names.size() != fields.size()) {
      throw refusal(text.sql, at, "it has more or fewer names than columns");
    }
    for (size_t i = 0; i < names.size(); ++i) fields[i].name = ascii_lower(names[i]);
    return {std::move(fields)};
  }

  Outputs named_table(const From& item, const Context& context) {
    const Text& text = context.text;
    const TableName name{item.table.schema.empty() ? text.schema : item.table.schema,
                         item.table.table};
    for (const Common* common = context.common; common != nullptr && item.table.schema.empty();
         common = common->earlier) {
      if (ascii_lower(common->table->name) != ascii_lower(name.table)) continue;
      if (common->table->name != name.table && definitions_(name) != nullptr) {
        throw refusal(text.sql, item.at, "a CTE and a table differ only in case: rename the CTE");
      }
      return common_table(*common, text, item.at);
    }
    const Definition* table = definitions_(name);
    if (table == nullptr) {
      throw refusal(text.sql, item.at,
                    fmt::format("there is no table or view {}, or the account may not SELECT it",
                                printable(name.text())));
    }
    if (table->view) return view(*table, text, item.at);
    Outputs outputs;
    for (const Column& own : table->columns) {
      const Origin origin{graph_.nodes.size(), &own};
      outputs.fields.push_back(
          {.schema = table->name.schema,
           .name = ascii_lower(own.name),
           .operand = {.origins = {origin}, .reads = {origin}, .nullable = own.nullable},
           .invisible = own.invisible});
    }
    graph_.nodes.push_back({table, item.alias, text.view_at.value_or(item.at)});
    return outputs;
  }

  Outputs common_table(const Common& common, const Text& text, size_t at) {
    if (std::ranges::count(expanding_, common.table) > 0) {
      throw refusal(text.sql, at,
                    "a recursive CTE can reach any row: give the keys a rule on its table, or one "
                    "join for each level");
    }
    expanding_.push_back(common.table);
    Outputs outputs = query(*common.table->query,
                            {text, common.recursive ? &common : common.earlier, common.outer});
    expanding_.pop_back();
    for (Field& field : outputs.fields) field.schema.clear();
    return renamed(std::move(outputs), common.table->columns, text, at);
  }

  Outputs view(const Definition& view, const Text& text, size_t at) {
    const std::string name = printable(view.name.text());
    if (view.view->empty()) {
      throw refusal(text.sql, at,
                    fmt::format("the account may not see what the view {0} reads: GRANT SHOW VIEW "
                                "ON {0}, or name its tables",
                                name));
    }
    std::vector<std::string> names;
    names.reserve(view.columns.size());
    for (const Column& own : view.columns) names.push_back(own.name);
    try {
      const Text inner{*view.view, view.name.schema, text.view_at.value_or(at)};
      spend(inner.sql.size() / names_a_unit, inner, 0);
      const Query whole = parse(inner.sql);
      Outputs outputs = renamed(query(whole, {inner, nullptr, nullptr}), names, inner, 0);
      for (Field& field : outputs.fields) field.schema = view.name.schema;
      return outputs;
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::invalid || text.view_at) throw;
      throw refusal(text.sql, at, fmt::format("under the view {}, {}", name, error.what()));
    }
  }

  Fields joined(const From& join, Joins& joins, const Context& context, const Fields& earlier) {
    Condition condition{.kind = join.kind, .left = {next_source_}};
    Fields left = from(join.sides[0], joins, context, earlier);
    condition.left.end = condition.right.first = next_source_;
    Fields visible = earlier;
    std::ranges::copy(left, std::back_inserter(visible));
    spend(visible.size(), context.text, join.at);
    Fields right = from(join.sides[1], joins, context, visible);
    condition.right.end = next_source_;
    if (join.natural || !join.columns.empty()) {
      joins.has_using = true;
      condition.equalities = shared_columns(join, left, right, context.text);
    }
    Scope scope{left, context.outer};
    std::ranges::copy(right, std::back_inserter(scope.fields));
    if (join.on) condition.equalities = use(*join.on, Use::condition, scope, context);
    joins.conditions.push_back(std::move(condition));
    if (join.kind == From::Kind::left_join) mark_nullable(right);
    if (join.kind == From::Kind::right_join) mark_nullable(left);
    std::ranges::move(right, std::back_inserter(left));
    return left;
  }

  Equalities shared_columns(const From& join, Fields& left, Fields& right, const Text& text) {
    const auto find_in = [&](Fields& side, const std::string& name) {
      spend(1 + (side.size() / names_a_unit), text, join.at);
      const std::string wanted = ascii_lower(name);
      return std::ranges::find_if(
          side, [&](const Field& field) { return !field.shadowed && field.name == wanted; });
    };
    std::vector<std::string> names = join.columns;
    for (const Field& field : join.natural ? expand_star({}, left) : Fields()) {
      const auto other = find_in(right, field.name);
      if (other != right.end() && !other->invisible) names.push_back(field.name);
    }
    Equalities equalities;
    for (const std::string& name : names) {
      const auto a = find_in(left, name);
      const auto b = find_in(right, name);
      if (a == left.end() || b == right.end()) {
        throw refusal(text.sql, join.at,
                      fmt::format("one side of USING has no column {}", printable(name)));
      }
      read(a->operand);
      read(b->operand);
      equalities.push_back({a->operand, b->operand});
      equalities.push_back({b->operand, a->operand});
      (join.kind == From::Kind::right_join ? a : b)->shadowed = true;
    }
    return equalities;
  }

  std::optional<Operand> find(const Expression& value, Scope& scope, const Context& context) {
    size_t names = 0;
    for (const Scope* in = &scope; in != nullptr; in = in->outer) {
      const bool sees_aliases = in->select != nullptr && (in != &scope || in->is_late);
      names += in->fields.size() + (sees_aliases ? in->select->items.size() : 0);
    }
    spend(1 + (names / names_a_unit), context.text, value.at);
    try {
      return resolve(value.name, scope);
    } catch (const Error& error) {
      throw refusal(context.text.sql, value.at, error.what());
    }
  }

  Operand column(const Expression& value, Scope& scope, const Context& context) {
    if (std::optional<Operand> found = find(value, scope, context)) return std::move(*found);
    std::vector<std::string> known;
    known.reserve(scope.fields.size());
    for (const Field& field : scope.fields) known.push_back(field.name);
    throw refusal(context.text.sql, value.at,
                  fmt::format("no table here has the column {}{}", printable(join(value.name, ".")),
                              did_you_mean(value.name.back(), known)));
  }

  /// Marks what a value reads.
  Operand operand(const Expression& value, Use how, Scope& scope, const Context& context) {
    Operand found;
    if (value.kind == Kind::column) {
      found = column(value, scope, context);
    } else if (value.kind == Kind::placeholder) {
      const Definition& root = *graph_.nodes.front().table;
      const Column* own = root.find(value.text);
      if (own == nullptr) {
        throw refusal(context.text.sql, value.at,
                      fmt::format("a placeholder is a column of the rule's table, and {} has no {}",
                                  root.name.text(), printable(value.text)));
      }
      found = {.origins = {{0, own}}, .reads = {{0, own}}, .nullable = own->nullable};
    } else {
      use(value, how == Use::condition ? Use::row_value : how, scope, context);
    }
    read(found);
    return found;
  }

  /// Marks what an expression reads. For a condition, returns the equalities that it implies.
  Equalities use(const Expression& value, Use how, Scope& scope, const Context& context) {
    const Descent descent(depth_);
    spend(1, context.text, value.at);
    switch (value.kind) {
      case Kind::column:
      case Kind::placeholder:
        operand(value, how, scope, context);
        return {};
      case Kind::maybe_column:
      case Kind::double_quoted:
        read(find(value, scope, context).value_or(Operand()));
        return {};
      case Kind::star:
        read(star(value, scope, context));
        return {};
      case Kind::when:
        use(value.parts[0], Use::condition, scope, context);
        return {};
      case Kind::not_null:
        return {{operand(value.parts[0], how, scope, context)}};
      case Kind::equal:
        return equal(value, how, scope, context);
      case Kind::subquery:
      case Kind::exists:
      case Kind::in_query:
        return subquery(value, how, scope, context);
      case Kind::aggregate:
        aggregate(value, scope, context);
        return {};
      case Kind::relevance:
        weigh(value, scope, context);
        break;
      default:
        scope.windowed |= value.kind == Kind::window;
    }
    if (how == Use::condition && value.kind != Kind::all_of) how = Use::row_value;
    Equalities implied;
    for (const Expression& part : value.parts) {
      std::ranges::move(use(part, how, scope, context), std::back_inserter(implied));
    }
    return how == Use::condition ? implied : Equalities();
  }

  // An aggregate of only an outer query's columns groups that query.
  void aggregate(const Expression& value, Scope& scope, const Context& context) {
    const size_t own = scope.references;
    std::vector<std::pair<Scope*, size_t>> outer;
    for (Scope* in = scope.outer; in != nullptr; in = in->outer) {
      outer.emplace_back(in, in->references);
    }
    for (const Expression& part : value.parts) use(part, Use::grouped_value, scope, context);
    scope.aggregated = true;
    if (scope.references > own) return;
    for (const auto& [in, before] : outer) in->aggregated |= in->references > before;
  }

  void weigh(const Expression& match, Scope& scope, const Context& context) {
    for (const Expression& part : match.parts) {
      if (part.name.empty()) continue;
      for (const Origin& origin : find(part, scope, context).value_or(Operand()).reads) {
        graph_.nodes[origin.node].weighs_all_rows = true;
      }
    }
  }

  // The servers show a view's strings with losses.
  static const Expression* constant(const Expression& value, const Text& text) {
    const bool doubtful = text.view_at && value.text.find_first_of("?\\'") != std::string::npos;
    return value.kind == Kind::integer || (value.kind == Kind::string && !doubtful) ? &value
                                                                                    : nullptr;
  }

  void hint_at_parameter(const Operand& compared) {
    for (const Origin& origin : compared.origins) {
      std::string& hint = graph_.nodes[origin.node].hint;
      if (hint.empty()) hint = "write the parameter that picks its rows as ${column}, not as ?";
    }
  }

  Equalities equal(const Expression& value, Use how, Scope& scope, const Context& context) {
    std::span<const Expression> left = cells_of(value.parts[0]);
    std::span<const Expression> right = cells_of(value.parts[1]);
    if (left.size() != right.size()) {
      left = std::span(value.parts).first(1);
      right = std::span(value.parts).last(1);
    }
    Equalities implied;
    for (size_t i = 0; i < left.size(); ++i) {
      const Operand a = operand(left[i], how, scope, context);
      const Operand b = operand(right[i], how, scope, context);
      if (right[i].kind == Kind::parameter) hint_at_parameter(a);
      if (left[i].kind == Kind::parameter) hint_at_parameter(b);
      implied.push_back({a, b, constant(right[i], context.text)});
      implied.push_back({b, a, constant(left[i], context.text)});
    }
    return implied;
  }

  Equalities subquery(const Expression& value, Use how, Scope& scope, const Context& context) {
    Outputs outputs = query(*value.query, {context.text, context.common, &scope});
    if (value.kind != Kind::exists) read(outputs.fields);
    if (value.kind == Kind::subquery) return {};
    Equalities implied = std::move(outputs.of_outer_rows);
    if (value.kind == Kind::exists) return implied;

    const Fields inner = by_position(std::move(outputs));
    const std::span<const Expression> cells = cells_of(value.parts[0]);
    for (size_t i = 0; i < cells.size(); ++i) {
      const Operand outer = operand(cells[i], how, scope, context);
      if (cells.size() != inner.size()) continue;
      const Operand& listed = inner[i].operand;
      // Where NULL is not as good as false, one NULL on either side changes every result.
      if (how == Use::condition || (how == Use::row_value && !outer.nullable && !listed.nullable)) {
        restrict_rows(graph_, Equality{listed, outer});
      } else {
        for (const Origin& origin : listed.origins) {
          graph_.nodes[origin.node].hint =
              "one NULL changes every result of NOT IN, or of IN as a value: write EXISTS";
        }
      }
      implied.push_back({outer, listed});
    }
    return implied;
  }

  const Definitions& definitions_;
  Graph graph_;
  std::vector<const CommonTable*> expanding_;
  size_t next_source_ = 1;
  size_t depth_ = 0;
  size_t work_ = 0;
};

}  // namespace

Graph analyse(std::string_view sql, const Definition& root, const std::string& schema,
              const Definitions& definitions) {
  return Analyser(root, definitions).run({sql, schema, std::nullopt});
}

}  // namespace lockstep::query
