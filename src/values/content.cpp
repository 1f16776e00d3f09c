#include "values/content.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "base/errors.h"
#include "base/text.h"

namespace lockstep::values {
namespace {

using mysql::ValueKind;

// Json::dump() would cost more than the query.
void append_quoted(std::string_view text, std::string& out) {
  out += '"';
  for (const char byte : text) {
    if (static_cast<unsigned char>(byte) < ' ') {
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", static_cast<int>(byte));
      continue;
    }
    if (byte == '"' || byte == '\\') out += '\\';
    out += byte;
  }
  out += '"';
}

void append_json(ValueKind kind, const mysql::Value& value, std::string& out) {
  if (!value) {
    out += "null";
  } else if (kind == ValueKind::integer || kind == ValueKind::number) {
    out += without_padding(*value);
  } else if (kind == ValueKind::bits || kind == ValueKind::json) {
    out += plain_text(kind, *value);
  } else if (kind == ValueKind::bytes) {
    append_quoted(to_hex(*value), out);
  } else {
    append_quoted(*value, out);
  }
}

}  // namespace

std::string plain_text(ValueKind kind, const std::string& value) {
  if (kind != ValueKind::bits) return value;
  uint64_t number = 0;
  for (const unsigned char byte : value) number = number << 8 | byte;
  return std::to_string(number);
}

std::string_view without_padding(std::string_view number) {
  while (number.size() > 1 && number[0] == '0' && number[1] >= '0' && number[1] <= '9') {
    number.remove_prefix(1);
  }
  return number;
}

Renderer::Renderer(Format format, const mysql::Result& result, size_t width)
    : format_(format),
      names_(std::span(result.columns).first(width)),
      kinds_(std::span(result.kinds).first(width)) {
  if (format == Format::text && width != 1) {
    throw invalid(R"(the format "text" takes one column, and the select has {})", width);
  }
  std::set<std::string_view> seen;
  for (const std::string& name : names_) {
    if (!seen.insert(name).second) {
      throw invalid(R"(the select has two columns named "{}": rename one with AS)", name);
    }
    append_quoted(name, labels_.emplace_back());
    labels_.back() += ':';
  }
}

void Renderer::append_object(const mysql::Row& row, std::string& out) const {
  for (size_t i = 0; i < labels_.size(); ++i) {
    out += i == 0 ? '{' : ',';
    out += labels_[i];
    append_json(kinds_[i], row[i], out);
  }
  out += '}';
}

Loaded Renderer::render(std::span<const mysql::Row* const> rows) const {
  Content content;
  if (format_ == Format::array) {
    content.text = "[";
    for (const mysql::Row* row : rows) {
      if (content.text.size() > 1) content.text += ',';
      append_object(*row, content.text);
    }
    content.text += ']';
    return {std::move(content), !rows.empty()};
  }
  if (rows.empty()) return {};
  if (rows.size() > 1) {
    return {.problem = fmt::format(
                R"(the select returns {} rows: narrow it, or set format = "array")", rows.size())};
  }
  const mysql::Row& row = *rows.front();
  if (format_ == Format::object) {
    append_object(row, content.text);
  } else if (format_ == Format::text) {
    if (!row[0]) return {};
    content.text = plain_text(kinds_[0], *row[0]);
  } else {
    for (size_t i = 0; i < names_.size(); ++i) {
      if (row[i]) content.fields.emplace(names_[i], plain_text(kinds_[i], *row[i]));
    }
    if (content.fields.empty()) return {};
  }
  return {std::move(content), true};
}

}  // namespace lockstep::values
