// A plan as SQL and as plain words.

#include <fmt/core.h>

#include "base/text.h"
#include "query/plan.h"

namespace lockstep::query {
namespace {

std::string in_backticks(std::string_view name) {
  std::string quoted = "`";
  for (const char c : name) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + "`";
}

std::string in_backticks(const TableName& name) {
  return in_backticks(name.schema) + "." + in_backticks(name.table);
}

std::string reference(size_t step, const Column& column) {
  return fmt::format("t{}.{}", step, in_backticks(column.name));
}

bool is_numeral(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && text.find_first_not_of("0123456789.") == std::string_view::npos;
}

// Hexadecimal means the same in every SQL mode, and cannot end early.
std::string literal_of(const Column& column, std::string_view text) {
  const Domain domain = domain_of(column);
  if ((domain == Domain::integer || domain == Domain::decimal) && is_numeral(text)) {
    return std::string(text);
  }
  return fmt::format("{} X'{}'", domain == Domain::bytes ? "_binary" : "_utf8mb4", to_hex(text));
}

bool is_selected_as_bytes(const Column& column) {
  return !column.collation.empty() && domain_of(column) != Domain::typed_text;
}

// DISTINCT must not take 'Ann' and 'ann' for one key.
std::string selected(size_t step, const Column& column) {
  std::string name = reference(step, column);
  if (column.type.starts_with("bit")) return name + " + 0";
  if (!is_selected_as_bytes(column)) return name;
  return fmt::format("CAST(CONVERT({} USING utf8mb4) AS BINARY)", name);
}

using Rows = std::span<const std::vector<std::string>>;

// How many of the first rows count up by one.
size_t run_length(Rows rows) {
  std::optional<int64_t> last = parse_number<int64_t>(rows[0][0]);
  size_t count = 1;
  for (; last && *last < INT64_MAX && count < rows.size(); ++count, ++*last) {
    if (parse_number<int64_t>(rows[count][0]) != *last + 1) break;
  }
  return count;
}

// A bulk change mostly has neighbouring ids, which the server reads far faster as one range.
std::string is_in_list(const Lookup::Step& step, Rows rows) {
  constexpr size_t shortest_range = 8;
  const std::string column = reference(0, step.by[0]);
  const bool counts =
      domain_of(step.by[0]) == Domain::integer && domain_of(step.previous[0]) == Domain::integer;
  const auto literal = [&](size_t row) { return literal_of(step.previous[0], rows[row][0]); };
  std::vector<std::string> options;
  std::vector<std::string> listed;
  while (!rows.empty()) {
    const size_t count = counts ? run_length(rows) : 1;
    if (count >= shortest_range) {
      options.push_back(
          fmt::format("{} BETWEEN {} AND {}", column, literal(0), literal(count - 1)));
    } else {
      for (size_t row = 0; row < count; ++row) listed.push_back(literal(row));
    }
    rows = rows.subspan(count);
  }
  if (!listed.empty()) options.push_back(fmt::format("{} IN ({})", column, join(listed, ", ")));
  return options.size() == 1 ? options.front() : "(" + join(options, " OR ") + ")";
}

// The servers use an index for a chain of ORs in more cases than for a list of rows.
std::string is_one_of(const Lookup::Step& step, Rows rows) {
  if (step.by.size() == 1) return is_in_list(step, rows);
  std::vector<std::string> options;
  options.reserve(rows.size());
  for (const std::vector<std::string>& row : rows) {
    std::vector<std::string> cells;
    cells.reserve(row.size());
    for (size_t i = 0; i < row.size(); ++i) {
      cells.push_back(reference(0, step.by[i]) + " = " + literal_of(step.previous[i], row[i]));
    }
    options.push_back(join(cells, " AND "));
  }
  return "(" + join(options, " OR ") + ")";
}

std::string literal_of_selected(const Column& column, std::string_view text) {
  if (is_selected_as_bytes(column)) return fmt::format("_binary X'{}'", to_hex(text));
  const bool is_number = column.type.starts_with("bit") || column.type.starts_with("year");
  return is_number && is_numeral(text) ? std::string(text) : literal_of(column, text);
}

// NULL sorts first.
std::string comes_after(const Lookup& lookup, std::span<const std::optional<std::string>> last) {
  std::vector<std::string> options;
  std::string ties;
  for (size_t i = 0; i < last.size(); ++i) {
    const std::string cell = selected(lookup.steps.size() - 1, lookup.result[i]);
    const std::string value = last[i] ? literal_of_selected(lookup.result[i], *last[i]) : "NULL";
    options.push_back(fmt::format("{}{} {} {}", ties, cell, last[i] ? ">" : "IS NOT", value));
    ties += fmt::format("{} <=> {} AND ", cell, value);
  }
  return "(" + join(options, " OR ") + ")";
}

std::string select_all(const Lookup& lookup, Rows rows) {
  const std::vector<Lookup::Step>& steps = lookup.steps;
  std::vector<std::string> columns;
  columns.reserve(lookup.result.size());
  for (const Column& column : lookup.result) columns.push_back(selected(steps.size() - 1, column));
  std::vector<std::string> tables;
  std::vector<std::string> conditions{is_one_of(steps.front(), rows)};
  for (size_t i = 0; i < steps.size(); ++i) {
    const Lookup::Step& step = steps[i];
    tables.push_back(fmt::format("{} t{}", in_backticks(step.table), i));
    for (size_t j = 0; i > 0 && j < step.by.size(); ++j) {
      conditions.push_back(reference(i, step.by[j]) + " = " + reference(i - 1, step.previous[j]));
    }
    for (const Filter& filter : step.filters) {
      conditions.push_back(reference(i, filter.column) + " = " +
                           literal_of(filter.column, filter.value));
    }
  }
  return fmt::format("SELECT DISTINCT {} FROM {} WHERE {}", join(columns, ", "),
                     join(tables, " STRAIGHT_JOIN "), join(conditions, " AND "));
}

std::string names_of(const std::vector<Column>& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const Column& column : columns) names.push_back(column.name);
  return join(names, ", ");
}

std::string route_in_words(const Route& route) {
  if (!route.lookup) {
    return route.values.empty() ? "deletes the keys"
                                : "has the keys at hand, in " + names_of(route.values);
  }
  std::vector<std::string> steps;
  steps.reserve(route.lookup->steps.size());
  for (const Lookup::Step& step : route.lookup->steps) {
    steps.push_back(fmt::format("{} by {}", step.table.text(), names_of(step.by)));
  }
  return "looks up " + join(steps, ", then ");
}

}  // namespace

std::string Lookup::sql(std::span<const std::vector<std::string>> rows, size_t limit) const {
  return fmt::format("{} LIMIT {}", select_all(*this, rows), limit);
}

std::string Lookup::page_sql(std::span<const std::vector<std::string>> rows, size_t limit,
                             std::span<const std::optional<std::string>> last) const {
  std::vector<std::string> places;
  for (size_t place = 1; place <= result.size(); ++place) places.push_back(std::to_string(place));
  return fmt::format("{}{} ORDER BY {} LIMIT {}", select_all(*this, rows),
                     last.empty() ? "" : " AND " + comes_after(*this, last), join(places, ", "),
                     limit);
}

std::string describe(const Watch& watch) {
  std::string text =
      fmt::format("a change of {} ({})", watch.table.text(), names_of(watch.columns));
  for (const Filter& filter : watch.filters) {
    text += fmt::format(" {} {} is {}", &filter == watch.filters.data() ? "where" : "and",
                        filter.column.name, filter.value);
  }
  for (const Route& route : watch.routes) {
    text += (&route == watch.routes.data() ? " " : ", and ") + route_in_words(route);
  }
  return text;
}

std::string cure_for(const Lookup::Step& step) {
  std::string name = "by";
  std::vector<std::string> columns;
  for (size_t i = 0; i < step.by.size(); ++i) {
    const Column& column = step.by[i];
    if (!can_seek(column, step.previous[i])) continue;
    name += "_" + column.name;
    const bool is_long = column.type.ends_with("text") || column.type.ends_with("blob");
    columns.push_back(in_backticks(column.name) + (is_long ? "(100)" : ""));
  }
  if (columns.empty()) {
    return fmt::format(
        "No index finds a text by a number: give {} the type of {}, {}, or join on an indexed "
        "generated column of that type",
        step.by[0].name, step.previous[0].name, step.previous[0].type);
  }
  return fmt::format("Run: CREATE INDEX {} ON {} ({});", in_backticks(name.substr(0, 64)),
                     in_backticks(step.table), join(columns, ", "));
}

}  // namespace lockstep::query
