#include "query/scope.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace lockstep::query {
namespace {

bool belongs_to(const Field& field, std::span<const std::string> table) {
  if (table.empty()) return !field.shadowed;
  if (ascii_lower(field.table) != ascii_lower(table.back())) return false;
  return table.size() == 1 || field.schema.empty() ||
         ascii_lower(field.schema) == ascii_lower(table.front());
}

std::vector<const Field*> matches_in(const Scope& scope, std::span<const std::string> name) {
  const std::string column = ascii_lower(name.back());
  std::vector<const Field*> found;
  for (const Field& field : scope.fields) {
    if (field.name == column && belongs_to(field, name.first(name.size() - 1))) {
      found.push_back(&field);
    }
  }
  return found;
}

bool has_alias(const Select& select, const std::string& name) {
  const std::string wanted = ascii_lower(name);
  return std::ranges::any_of(select.items, [&](const Select::Item& item) {
    return item.alias.size() == wanted.size() && ascii_lower(item.alias) == wanted;
  });
}

// Whether P and p are one alias depends on the server's lower_case_table_names.
void check_case(std::span<const std::string> name, const Field& found, const Scope& scope) {
  if (name.size() == 1 || found.table == name[name.size() - 2]) return;
  for (const Scope* outer = scope.outer; outer != nullptr; outer = outer->outer) {
    if (matches_in(*outer, name).empty()) continue;
    throw invalid("two tables' names differ only in case: give one another alias");
  }
}

}  // namespace

std::optional<Operand> resolve(std::span<const std::string> name, Scope& scope) {
  std::optional<Operand> doubtful;
  for (Scope* in = &scope; in != nullptr; in = in->outer) {
    const std::vector<const Field*> found = matches_in(*in, name);
    const bool sees_outputs = name.size() == 1 && in->select != nullptr;
    if (sees_outputs && (in != &scope || in->is_late) &&
        (has_alias(*in->select, name.back()) || (in->is_late && found.size() > 1))) {
      in->names_outputs = true;
      if (!doubtful) doubtful.emplace();
    }
    if (found.empty()) continue;
    ++in->references;
    if (doubtful) {
      for (const Field* field : found) {
        std::ranges::copy(field->operand.reads, std::back_inserter(doubtful->reads));
      }
      break;
    }
    if (found.size() > 1) throw invalid("several tables have this column: write its table too");
    check_case(name, *found.front(), *in);
    Operand operand = found.front()->operand;
    operand.nullable = operand.nullable || in != &scope;
    return operand;
  }
  return doubtful;
}

Fields expand_star(std::span<const std::string> table, const Fields& fields) {
  Fields found;
  for (const Field& field : fields) {
    if (!field.invisible && belongs_to(field, table)) found.push_back(field);
  }
  return found;
}

}  // namespace lockstep::query
