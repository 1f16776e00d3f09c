#include "sources/mysql/cascades/select_rows.h"

#include <fmt/core.h>

#include "base/text.h"
#include "sources/mysql/client/connection.h"

namespace lockstep::cascades {
namespace {

std::string literal_of(const Field& field, const std::string& text) {
  const bool is_number = field.form == Field::Form::number || field.form == Field::Form::bits;
  if (is_number && !text.empty() && text.find_first_not_of("-.0123456789") == std::string::npos)
    return text;
  return fmt::format("{} X'{}'", field.form == Field::Form::bytes ? "_binary" : "_utf8mb4",
                     to_hex(text));
}

}  // namespace

std::string select_rows(const Table& table, std::span<const size_t> by,
                        std::span<const Image> values, size_t limit) {
  std::vector<std::string> columns;
  for (const Field& field : table.fields) {
    const std::string name = mysql::quote_identifier(field.column);
    if (field.form == Field::Form::none) {
      columns.emplace_back("NULL");
    } else {
      columns.push_back(field.form == Field::Form::bits ? name + " + 0" : name);
    }
  }
  const bool is_single = by.size() == 1;
  std::vector<std::string> options;
  for (const Image& wanted : values) {
    std::vector<std::string> tests;
    for (size_t i = 0; i < wanted.size(); ++i) {
      const Field& field = table.fields[by[i]];
      tests.push_back((is_single ? "" : mysql::quote_identifier(field.column) + " = ") +
                      literal_of(field, wanted[i].text));
    }
    options.push_back(join(tests, " AND "));
  }
  const std::string first = mysql::quote_identifier(table.fields[by[0]].column);
  return fmt::format(
      "SELECT {} FROM {}.{} WHERE {} LIMIT {}", join(columns, ", "),
      mysql::quote_identifier(table.name.schema), mysql::quote_identifier(table.name.table),
      is_single ? fmt::format("{} IN ({})", first, join(options, ", ")) : join(options, " OR "),
      limit);
}

}  // namespace lockstep::cascades
