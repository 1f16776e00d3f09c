#include "sources/messages/formats/column_type.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "row/column.h"

namespace lockstep::messages {
namespace {

constexpr size_t none = std::string_view::npos;

struct Spelling {
  std::string_view written;
  std::string_view name;
  std::string_view usual_size;
};

// The sizes are those of unsigned numbers, as only ZEROFILL shows a width.
constexpr Spelling spellings[] = {
    {"tinyint", "tinyint", "3"},
    {"int1", "tinyint", "3"},
    {"bool", "tinyint", "1"},
    {"boolean", "tinyint", "1"},
    {"smallint", "smallint", "5"},
    {"int2", "smallint", "5"},
    {"mediumint", "mediumint", "8"},
    {"int3", "mediumint", "8"},
    {"middleint", "mediumint", "8"},
    {"int", "int", "10"},
    {"integer", "int", "10"},
    {"int4", "int", "10"},
    {"bigint", "bigint", "20"},
    {"int8", "bigint", "20"},
    {"serial", "bigint", "20"},
    {"decimal", "decimal", "10"},
    {"dec", "decimal", "10"},
    {"numeric", "decimal", "10"},
    {"fixed", "decimal", "10"},
    {"real", "double", ""},
    {"bit", "bit", "1"},
    {"binary", "binary", "1"},
    {"character", "char", ""},
    {"nchar", "char", ""},
    {"national", "varchar", ""},
    {"nvarchar", "varchar", ""},
};

/// Takes out the blanks between labels, and gives the quotes the form that the server does.
std::string as_server_lists(std::string_view labels) {
  std::string list;
  char quote = 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    const char letter = labels[i];
    const char following = i + 1 < labels.size() ? labels[i + 1] : '\0';
    if (quote == 0) {
      if (letter == '\'' || letter == '"') quote = letter;
      if (letter != ' ') list += quote != 0 ? '\'' : letter;
    } else if (letter == '\\' || (letter == quote && following == quote)) {
      list += {'\\', labels[i + 1 < labels.size() ? ++i : i]};
    } else if (letter == quote) {
      list += '\'';
      quote = 0;
    } else {
      list += letter == '\'' ? std::string("''") : std::string(1, letter);
    }
  }
  return list;
}

bool is_binary(std::string_view name) { return name.ends_with("binary") || name.ends_with("blob"); }

}  // namespace

row::Column column_of_type(std::string_view type) {
  type = trim(type);
  const std::string word = ascii_lower(type.substr(0, type.find_first_of("( ")));
  const size_t open = type.find('(');
  if (word == "enum" || word == "set") {
    const std::string labels = open == none ? "" : as_server_lists(type.substr(open));
    return row::describe_column("", word + labels, "utf8mb4");
  }

  const auto* found = std::ranges::find(spellings, word, &Spelling::written);
  const Spelling spelling = found == std::end(spellings) ? Spelling{word, word, ""} : *found;
  std::string size(open == none ? spelling.usual_size
                                : type.substr(open + 1, type.find(')', open) - open - 1));
  std::erase(size, ' ');
  const std::string lower = ascii_lower(type);
  const bool zerofill = lower.find("zerofill") != none;
  const bool is_unsigned = zerofill || word == "serial" || lower.find("unsigned") != none;
  return row::describe_column(
      "",
      fmt::format("{}({}){}{}", spelling.name, size, is_unsigned ? " unsigned" : "",
                  zerofill ? " zerofill" : ""),
      is_binary(spelling.name) || word == "vector" ? "binary" : "utf8mb4");
}

row::Column parse_definition(std::string_view definition) {
  const std::string_view text = trim(definition);
  const size_t quote = text.starts_with('`') ? 1 : 0;
  const size_t end = quote != 0 ? text.find('`', 1) : text.find_first_of(" \t");
  row::Column column = column_of_type(end == none ? "" : text.substr(end + 1));
  if (column.type == row::ColumnType::unknown) {
    throw invalid(R"x("{}" is not a column and its type: write it as in "price decimal(10,2)")x",
                  text);
  }
  column.name = text.substr(quote, end - quote);
  column.lossy_labels = false;
  return column;
}

DeclaredColumns::DeclaredColumns(const Options& options, rules::RuleIndex rule) {
  const auto types = options.types.find(rule);
  if (types == options.types.end()) return;
  std::ranges::transform(types->second, std::back_inserter(columns_), parse_definition);
}

const row::Column* DeclaredColumns::find(std::string_view name) const {
  const auto found = std::ranges::find(columns_, ascii_lower(name),
                                       [](const auto& column) { return ascii_lower(column.name); });
  return found == columns_.end() ? nullptr : &*found;
}

}  // namespace lockstep::messages
