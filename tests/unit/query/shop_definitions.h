#pragma once

#include <map>

#include "base/text.h"
#include "query/plan.h"

namespace lockstep::test {

/// A column's name starts with ? if it is nullable, and with + if it has an index. The first one is
/// the primary key.
inline query::Definition table_of(const std::string& name,
                                  const std::vector<std::string>& columns) {
  query::Definition table{{"shop", name}};
  for (const std::string& written : columns) {
    const auto words = split(written, ' ');
    const std::string own(words[0].substr(words[0].find_first_not_of("?+")));
    const std::string type(words.size() > 1 ? words[1] : "int");
    const std::string collation(type == "text" ? "utf8mb4_general_ci" : "");
    if (table.columns.empty() || written.find('+') != std::string::npos) {
      table.indexes.push_back({{own}, table.columns.empty()});
    }
    table.columns.push_back(
        {own, type, words.size() > 2 ? std::string(words[2]) : collation, written[0] == '?'});
  }
  return table;
}

inline const query::Definition* find_in_shop(const query::TableName& name) {
  static const auto tables = [] {
    std::map<std::string, query::Definition> all;
    const auto add = [&](const std::string& table, const std::vector<std::string>& columns) {
      return &(all[table] = table_of(table, columns));
    };
    add("users", {"id", "name text", "+email text", "code text utf8mb4_bin", "score double"});
    add("orders", {"id", "+user_id", "tenant", "total", "email text"});
    add("items", {"id", "+order_id", "+product_id", "tenant", "qty", "?serial"})
        ->indexes.push_back({{"serial"}, true});
    add("products", {"id", "?+category_id", "name text", "stock"});
    add("categories", {"id", "?parent_id", "slug text"})->indexes.push_back({{"slug"}, true});
    add("comments", {"id", "kind text", "target", "target_text text", "body text"});
    add("lines", {"order_id", "name", "stock"})->view =
        "select `i`.`order_id` AS `order_id`,`p`.`name` AS `name`,`p`.`stock` AS `stock` from "
        "(`shop`.`items` `i` join `shop`.`products` `p` on((`p`.`id` = `i`.`product_id`)))";
    add("secret", {"id"})->view = "";
    add("endless", {"id"})->view = "select id from endless";
    return all;
  }();
  const auto found = tables.find(ascii_lower(name.table));
  return ascii_lower(name.schema) == "shop" && found != tables.end() ? &found->second : nullptr;
}

inline query::Plan plan_in_shop(std::string_view sql, const std::string& table = "orders",
                                const std::vector<std::string>& key = {"id"}) {
  return query::make_plan(sql, {*find_in_shop({"shop", table}), key, true, "shop"}, find_in_shop);
}

}  // namespace lockstep::test
