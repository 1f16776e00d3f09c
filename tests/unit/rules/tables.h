#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "base/text.h"
#include "lockstep/error.h"
#include "row/column.h"
#include "rules/bound_table.h"

namespace lockstep::rules {

using namespace std::string_literals;
using Texts = std::vector<std::string>;

/// Each column is a name and a type, as in "id int unsigned".
inline row::Table table_of(const Texts& columns, const std::string& schema = "shop",
                           const std::string& name = "u") {
  row::Table table{schema, name};
  for (const std::string& column : columns) {
    const std::string type = column.substr(column.find(' ') + 1);
    const bool is_text = type.find("char") != std::string::npos || type.ends_with("text") ||
                         type.starts_with("enum") || type.starts_with("set");
    table.columns.push_back(
        row::describe_column(column.substr(0, column.find(' ')), type, is_text ? "utf8mb4" : ""));
  }
  return table;
}

inline RuleSetSpec one_rule(RuleSpec rule) {
  if (rule.table.empty()) rule.table = "shop.u";
  return {.rules = {std::move(rule)}};
}

/// A hash's field follows its key after " # ".
inline Texts texts_of(const KeyBatch& batch) {
  Texts texts;
  for (size_t i = 0; i < batch.size(); ++i) {
    texts.emplace_back(batch[i].name);
    if (batch[i].field) texts.back().append(" # ").append(*batch[i].field);
  }
  return texts;
}

inline Texts keys_of(const RuleSet& rules, const NamedValues& row) {
  KeyBatch batch;
  EXPECT_TRUE(rules.add_keys(0, row, batch));
  return texts_of(batch);
}

}  // namespace lockstep::rules
