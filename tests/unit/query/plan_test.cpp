#include <gmock/gmock.h>

#include "query/syntax.h"
#include "unit/query/shop_definitions.h"

namespace lockstep::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Lines = std::vector<std::string>;

/// The plan in short: "items (order_id) has order_id".
Lines plan(std::string_view sql, const std::string& table = "orders", const Lines& key = {"id"}) {
  Lines lines;
  for (const query::Watch& watch : plan_in_shop(sql, table, key)) {
    std::string line = query::describe(watch);
    for (const std::string_view filler : {"a change of ", "shop.", "the keys at hand, in "}) {
      for (size_t at = 0; (at = line.find(filler)) != std::string::npos;) {
        line.erase(at, filler.size());
      }
    }
    lines.push_back(line);
  }
  return lines;
}

std::string refusal(std::string_view sql, const std::string& table = "orders") {
  try {
    return "accepted: " + join(plan(sql, table), "; ");
  } catch (const Error& error) {
    return error.what();
  }
}

std::string repeated(std::string_view text, size_t times) {
  return join(Lines(times, std::string(text)), "");
}

TEST(Plan, OneJoinHasOnePlanHoweverItIsWritten) {
  for (const char* sql : {
           "SELECT p.name FROM items i JOIN products p ON p.id = i.product_id WHERE i.order_id = "
           "${id}",
           "select P.NAME from SHOP.Items as I, `shop`.`products` P /* x */ where ${ID}=order_id "
           "&& (P.id = product_id) -- y",
           "SELECT name FROM items LEFT OUTER JOIN products ON products.id = product_id "
           "WHERE shop.items.order_id IN (${id}) ORDER BY 1 LIMIT 5 OFFSET 1 FOR UPDATE;",
           "SELECT (SELECT name FROM products WHERE id = product_id) n FROM items USE INDEX (a) "
           "WHERE order_id = ${`id`}",
           R"(SELECT "p"."name" FROM "items" "i" STRAIGHT_JOIN products p )"
           R"(WHERE ("i".order_id, p.id) = (${id}, i.product_id))",
           "SELECT name FROM shop.lines WHERE order_id = ${id}",
           "WITH l (o, n) AS (SELECT order_id, name, stock FROM `lines` LIMIT 1), "
           "m AS (SELECT * FROM `lines`) SELECT name FROM m WHERE order_id = ${id}",
           "SELECT p.name FROM items i, LATERAL (SELECT * FROM products WHERE id = i.product_id "
           "LIMIT 1) p WHERE order_id = ${id}",
       }) {
    EXPECT_THAT(plan(sql), ElementsAre("items (order_id, product_id) has order_id",
                                       "products (id, name) looks up items by product_id"))
        << sql;
  }
}

TEST(Plan, LeadsFromTheOuterTableThroughASubquery) {
  for (const char* sql : {
           "SELECT name FROM products WHERE id IN (SELECT product_id FROM items WHERE order_id = "
           "${id})",
           "SELECT name FROM products p WHERE EXISTS (SELECT * FROM items WHERE product_id = p.id "
           "AND order_id = ${id})",
           "SELECT name FROM products p LEFT JOIN items ON product_id = p.id WHERE order_id = "
           "${id}",
           "SELECT name FROM products p RIGHT JOIN items ON product_id = p.id WHERE order_id=${id}",
           "SELECT name FROM products JOIN (SELECT product_id id FROM items WHERE order_id = ${id} "
           "LIMIT 3) d USING (id)",
       }) {
    EXPECT_THAT(plan(sql), ElementsAre("products (id, name) looks up items by product_id",
                                       "items (order_id, product_id) has order_id"))
        << sql;
  }
}

TEST(Plan, WalksSeveralStepsAndPassesOverThoseAtHand) {
  EXPECT_THAT(plan("SELECT p.name FROM orders o JOIN items i ON i.order_id = o.id JOIN products p "
                   "ON p.id = i.product_id WHERE o.user_id = ${id}",
                   "users"),
              ElementsAre("orders (id, user_id) has user_id",
                          "items (order_id, product_id) looks up orders by id",
                          "products (id, name) looks up items by product_id, then orders by id"));
  EXPECT_THAT(plan("SELECT qty FROM orders o JOIN items ON order_id = o.id WHERE o.id = ${id}"),
              ElementsAre("items (order_id, qty) has order_id"));
  EXPECT_THAT(plan("SELECT name FROM users WHERE id = ${user_id}"),
              ElementsAre("users (id, name) looks up orders by user_id"));
}

TEST(Plan, FollowsEachOccurrenceOfATable) {
  EXPECT_THAT(plan("SELECT b.slug FROM categories a JOIN categories b ON b.id = a.parent_id "
                   "WHERE a.id = ${id}",
                   "categories"),
              ElementsAre("categories (id, slug) looks up categories by parent_id"));
  EXPECT_THAT(plan("SELECT name FROM users WHERE id IN (SELECT target FROM comments WHERE id = "
                   "${id} UNION SELECT qty FROM items WHERE order_id = ${id})")[0],
              "users (id, name) looks up comments by target, and looks up items by qty");
}

TEST(Plan, PrefersANarrowPathToTheTenantsId) {
  EXPECT_THAT(plan("SELECT 1 FROM items i, orders o WHERE i.tenant = ${tenant} AND "
                   "i.order_id = o.id AND o.id = ${id}"),
              ElementsAre("items (order_id, tenant) has order_id"));
}

TEST(Plan, LooksUpASpellingThatMayDiffer) {
  EXPECT_THAT(plan("SELECT total FROM orders WHERE email = ${email}", "users", {"email"}),
              ElementsAre("orders (total, email) looks up users by email, and has email"));
  EXPECT_THAT(plan("SELECT 1 FROM comments WHERE target_text = ${id}"),
              ElementsAre("comments (target_text) looks up orders by id"));
  EXPECT_THAT(plan("SELECT id FROM categories WHERE slug = ${slug}", "categories", {"slug"}),
              ElementsAre());
}

TEST(Plan, PassesThroughAGroupOnlyByItsKey) {
  EXPECT_THAT(plan("SELECT n FROM (SELECT order_id o, SUM(qty) n FROM items GROUP BY o) d "
                   "WHERE o = ${id}"),
              ElementsAre("items (order_id, qty) has order_id"));
}

TEST(Plan, PassesThroughAGroupByTheColumnsThatItsKeyFixes) {
  const auto grouped_by = [](const std::string& key) {
    return "SELECT n FROM (SELECT user_id, i.tenant, SUM(qty) n FROM orders o JOIN items i ON "
           "order_id = o.id GROUP BY " +
           key + ") d WHERE ";
  };
  EXPECT_THAT(plan(grouped_by("o.id") + "user_id = ${id}", "users"),
              ElementsAre("orders (id, user_id) has user_id",
                          "items (order_id, qty) looks up orders by id"));
  for (const std::string& sql : {grouped_by("o.total") + "user_id = ${id}",
                                 grouped_by("o.id WITH ROLLUP") + "user_id = ${id}",
                                 grouped_by("o.id") + "tenant = ${id}"}) {
    EXPECT_THAT(refusal(sql, "users"), HasSubstr("could change every key")) << sql;
  }
  EXPECT_THAT(refusal("SELECT 1 FROM (SELECT product_id FROM items GROUP BY serial) d WHERE "
                      "product_id = ${id}"),
              HasSubstr("could change every key"));
}

TEST(Plan, TakesAParameterForAnyValue) {
  EXPECT_THAT(
      plan("SELECT id FROM items WHERE order_id = ${id} AND qty = ? AND tenant IN (?, ?) "
           "AND COALESCE(?, 1) LIKE ${*} ORDER BY id OFFSET ? ROWS FETCH FIRST ? ROWS ONLY"),
      ElementsAre("items (id, order_id, tenant, qty) has order_id"));
}

TEST(Plan, WatchesNoMoreThanTheQueryReads) {
  const query::Subject narrowed{*find_in_shop({"shop", "orders"}), {}, false, "shop"};
  const query::Plan counted =
      query::make_plan("SELECT COUNT(*) FROM items", narrowed, find_in_shop);
  ASSERT_EQ(counted.size(), 1U);
  EXPECT_EQ(query::describe(counted[0]), "a change of shop.items (id) deletes the keys");
}

TEST(Plan, KnowsWhereAnAddedColumnWouldShow) {
  const auto is_whole = [](const std::string& select) {
    return plan_in_shop(select + " WHERE id = ${id}").at(0).whole_row;
  };
  EXPECT_TRUE(is_whole("SELECT * FROM products"));
  EXPECT_FALSE(is_whole("SELECT id, category_id, name, stock FROM products"));
  EXPECT_FALSE(is_whole("SELECT name FROM (SELECT * FROM products) p"));
}

TEST(Plan, IsTheSameForAWiderTypeOnly) {
  const query::Column column{"a", "varchar(10)", "utf8mb4_bin"};
  EXPECT_EQ(column, (query::Column{"a", "varchar(20)", "utf8mb4_bin"}));
  EXPECT_NE(column, (query::Column{"a", "varchar(20)", "utf8mb4_general_ci"}));
  EXPECT_NE(column, (query::Column{"a", "char(10)", "utf8mb4_bin"}));
}

TEST(Plan, NotesTheColumnsOfEveryClauseAndFunction) {
  EXPECT_THAT(plan("SELECT GROUP_CONCAT(DISTINCT CAST(kind AS CHAR(4)) ORDER BY id SEPARATOR ','), "
                   "CASE WHEN 1.5e-3 BETWEEN 1 AND 2 THEN NOW() - INTERVAL 1 DAY END "
                   "FROM comments WHERE target = ${id} HAVING MAX(TRIM(LEADING 'a' FROM body))"),
              ElementsAre("comments (id, kind, target, body) has target"));
}

TEST(Plan, AConstantKeyNeedsNoPath) {
  EXPECT_THAT(plan("SELECT name FROM products WHERE name LIKE '%a%'", "orders", {}),
              ElementsAre("products (name) deletes the keys"));
}

TEST(Plan, TakesNotInOnlyWhereNoNullCanBe) {
  EXPECT_THAT(plan("SELECT 1 FROM orders WHERE id = ${id} AND id NOT IN (SELECT order_id FROM "
                   "items)"),
              ElementsAre("items (order_id) has order_id"));
  EXPECT_THAT(refusal("SELECT 1 FROM orders WHERE id = ${id} AND id NOT IN (SELECT category_id "
                      "FROM products)"),
              HasSubstr("write EXISTS"));
  const std::string head =
      "SELECT 1 FROM orders WHERE id = ${id} AND id NOT IN (SELECT category_id FROM products "
      "WHERE ";
  EXPECT_THAT(plan(head + "category_id IS NOT NULL)"),
              ElementsAre("products (category_id) has category_id"));
  for (const char* weak : {"name IS NOT NULL)", "category_id IS NOT NULL OR stock = 1)",
                           "NOT category_id IS NOT NULL)", "category_id IS NOT NULL = 0)"}) {
    EXPECT_THAT(refusal(head + weak), HasSubstr("write EXISTS")) << weak;
  }
}

TEST(Plan, RefusesATableThatNoEqualityTies) {
  for (const char* sql : {
           "SELECT 1 FROM items WHERE order_id = ${id} OR qty = 1",
           "SELECT 1 FROM items WHERE order_id = ${id} AND qty = 1 || qty = 2",
           "SELECT 1 FROM items WHERE NOT order_id = ${id}",
           "SELECT 1 FROM items WHERE order_id = ${id} + 1",
           "SELECT 1 FROM items WHERE order_id <=> ${id}",
           "SELECT 1 FROM items WHERE order_id >= ${id}",
           "SELECT 1 FROM items WHERE order_id = ${id} IS FALSE",
           "SELECT 1 FROM items WHERE qty BETWEEN 1 AND order_id = ${id}",
           "SELECT 1 FROM items WHERE order_id IN (${id}, 1)",
           "SELECT 1 FROM items WHERE CASE WHEN order_id = ${id} THEN 0 ELSE 1 END",
           "SELECT CASE 0 WHEN ${id} IN (SELECT serial FROM items) THEN 1 END",
           "SELECT CASE WHEN ${id} NOT IN (SELECT serial FROM items) THEN 1 END",
           "SELECT 1 FROM orders WHERE id = ${id} AND id > ANY (SELECT order_id FROM items)",
           "SELECT 1 FROM items LEFT JOIN orders o ON o.id = ${id} AND order_id = ${id}",
           ("SELECT 1 FROM items WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.id = order_id "
            "AND o.id = ${id})"),
           ("SELECT 1 FROM items WHERE EXISTS (SELECT MAX(1) FROM orders o WHERE o.id = order_id "
            "AND o.id = ${id})"),
           "SELECT 1 FROM orders WHERE id = ${id} AND 1 + id IN (SELECT order_id FROM items)",
           "SELECT 1 FROM (SELECT * FROM items LIMIT 9) d WHERE order_id = ${id}",
           "SELECT 1 FROM (SELECT *, RANK() OVER (ORDER BY qty) FROM items) d WHERE order_id=${id}",
           "SELECT 1 FROM (SELECT order_id, MAX(qty) FROM items) d WHERE order_id = ${id}",
           "SELECT 1 FROM (SELECT order_id FROM items GROUP BY qty) d WHERE order_id = ${id}",
           ("SELECT 1 FROM (SELECT order_id FROM items GROUP BY 1 WITH ROLLUP) d WHERE "
            "order_id=${id}"),
           "SELECT 1 FROM (SELECT order_id FROM items UNION SELECT 1) d WHERE order_id = ${id}",
           ("SELECT 1 FROM items WHERE order_id = ${id} AND MATCH (qty) AGAINST ('a' IN BOOLEAN "
            "MODE)"),
       }) {
    EXPECT_THAT(refusal(sql), HasSubstr("any row of shop.items could change every key")) << sql;
  }
}

TEST(Plan, ARefusalGivesThePlaceTheReasonAndTheCure) {
  EXPECT_THAT(refusal("SELECT 1\n  FROM items i WHERE qty > 1"),
              testing::AllOf(HasSubstr(R"(line 2, column 8 of the query, near "items i WHERE)"),
                             HasSubstr("shop.items (i)"), HasSubstr("as in ... = ${id}")));
  const std::vector<std::pair<const char*, const char*>> cases{
      {"SELECT price(id) FROM orders WHERE id = ${id}", "price() is no built-in"},
      {"SELECT SUM(shop.abs(id)) FROM orders WHERE id = ${id}", "shop.abs() is no built-in"},
      {"SELECT SUM(zone(id)) FROM orders WHERE id = ${id}", "zone() is no built-in"},
      {"SELECT 1 FROM items WHERE order_id = ${id} OR id = ${id}", "one query for each side"},
      {"SELECT 1 FROM items WHERE id = %s", "write a parameter as ${column}"},
      {"SELECT * FROM secret WHERE id = ${id}", "GRANT SHOW VIEW ON shop.secret"},
      {"SELECT * FROM endless", "too large"},
      {"SELECT * FROM nothing", "no table or view shop.nothing"},
      {"SELECT SUM(qyt) FROM items", "has the column qyt"},
      {"SELECT id FROM items, orders", "write its table too"},
      {"SELECT 1 FROM items WHERE id = ${qty}", "shop.orders has no qty"},
      {"SELECT 1 FROM items WHERE id = '${id}'", "takes no quotes"},
      {"SELECT 1 FROM items WHERE id = ?", "not as ?"},
      {"SELECT @n := 1", "a variable"},
      {"SELECT 1 FROM items /*!90000 WHERE id = ${id} */", "only some servers"},
      {"SELECT 1; SELECT 2", "does not know this syntax"},
      {"DELETE FROM items", "must be a SELECT"},
      {"WITH RECURSIVE r AS (SELECT 1 UNION SELECT * FROM r) SELECT * FROM r", "recursive CTE"},
      {"SELECT 1 FROM users WHERE code = ${email}", "give them one collation"},
      {"SELECT 1 FROM users WHERE score = ${id}", "cannot be looked up"},
  };
  for (const auto& [sql, words] : cases) EXPECT_THAT(refusal(sql), HasSubstr(words)) << sql;
}

TEST(Plan, RefusesWhatIsPastItsLimits) {
  EXPECT_THAT(refusal("SELECT 1" + std::string(query::max_query_size, ' ')), HasSubstr("limit"));
  for (const char* opening : {"(", "(SELECT ", "ABS(", "CASE ", "INTERVAL "}) {
    EXPECT_THAT(refusal("SELECT " + repeated(opening, 5000)), HasSubstr("nests")) << opening;
  }
  EXPECT_THAT(refusal("SELECT 1 FROM items" + repeated(", items", 64)), HasSubstr("64 tables"));
  EXPECT_THAT(refusal("SELECT 1" + repeated(",1", query::max_list_size)), HasSubstr("4096 items"));
  // Each of these is short, but would compare every name with every other.
  std::string wide = "WITH w AS (SELECT 0";
  for (int i = 1; i < 4000; ++i) wide += ",1 c" + std::to_string(i);
  for (const std::string& rest :
       {") SELECT 1 FROM w NATURAL JOIN w x" + repeated(" NATURAL JOIN w", 5),
        ") SELECT * FROM w GROUP BY 1" + repeated(",1", 4000),
        ") SELECT (SELECT c1" + repeated("+c1", 8000) + ") FROM w",
        ") SELECT * FROM w WHERE 1=1" + repeated("&&1=1", 6000),
        " ORDER BY c1" + repeated("+c1", 8000) + ") SELECT 1 FROM w"}) {
    EXPECT_THAT(refusal(wide + rest), HasSubstr("too large")) << rest.substr(0, 40);
  }
  EXPECT_THAT(refusal("SELECT 1 " + std::string(769, 'a')), HasSubstr("768 bytes"));
  // Neither of these nests deeply in its text.
  EXPECT_THAT(refusal("SELECT 1" + repeated(" NOT IN (1)", 5000)), HasSubstr("IN follows an IN"));
  std::string stacked = "WITH t0 AS (SELECT 1)";
  for (int i = 1; i < 30; ++i) {
    stacked += ", t" + std::to_string(i) + " AS (SELECT " + repeated("(0||1&&NOT 1+-", 55);
    stacked += "(SELECT 1 FROM t" + std::to_string(i - 1) + ")" + repeated(" NOT IN(1))", 55) + ")";
  }
  EXPECT_THAT(refusal(stacked + " SELECT 1 FROM t29"), HasSubstr("too large"));
  std::string doubling = "WITH t0 AS (SELECT 1)";
  for (int i = 1; i < 30; ++i) {
    const std::string earlier = "t" + std::to_string(i - 1);
    doubling += ", t" + std::to_string(i) + " AS (SELECT 1 FROM ";
    doubling += join(Lines{earlier, earlier}, " a, ") + ")";
  }
  EXPECT_THAT(refusal(doubling + " SELECT 1 FROM t29"), HasSubstr("too large"));
}

TEST(Filter, PassesWhateverTheServerMightMatch) {
  const std::string head = "SELECT 1 FROM comments WHERE target = ${id} AND kind = ";
  const query::Filter filter = plan_in_shop(head + R"('App\\Order')").at(0).filters.at(0);
  EXPECT_TRUE(filter.may_pass("APP\\order "));
  EXPECT_TRUE(filter.may_pass("Äpp\\Order"));
  EXPECT_FALSE(filter.may_pass("App\\Product"));
  EXPECT_TRUE((query::Filter{{"a", "text", "utf8mb4_roman_ci"}, "i"}.may_pass("j")));
  for (const char* doubtful : {R"('App\Order')", "0", "'a' 'b'", "'a' COLLATE utf8mb4_bin"}) {
    EXPECT_TRUE(plan_in_shop(head + doubtful).at(0).filters.empty()) << doubtful;
  }
}

TEST(Lookup, KeepsValuesOutOfTheSyntaxAndNamesAMissingIndex) {
  const query::Plan watches = plan_in_shop("SELECT name FROM users WHERE email = ${email}");
  const query::Lookup& lookup = *watches.at(0).routes.at(0).lookup;
  EXPECT_EQ(lookup.sql(std::vector<Lines>{{"a'"}, {""}}, 11),
            "SELECT DISTINCT t0.`id` FROM `shop`.`orders` t0 WHERE t0.`email` IN "
            "(_utf8mb4 X'6127', _utf8mb4 X'') LIMIT 11");
  EXPECT_FALSE(lookup.steps.at(0).indexed);
  EXPECT_EQ(query::cure_for(lookup.steps[0]),
            "Run: CREATE INDEX `by_email` ON `shop`.`orders` (`email`(100));");
}

TEST(Lookup, AsksForNeighbouringIntegersAsARange) {
  const query::Plan watches = plan_in_shop("SELECT name FROM users WHERE id = ${user_id}");
  std::vector<Lines> ids{{"40"}, {"41"}};
  for (int id = -2; id <= 7; ++id) ids.push_back({std::to_string(id)});
  ids.insert(ids.end(), {{"9"}, {"9223372036854775807"}, {"9223372036854775808"}});
  EXPECT_THAT(watches.at(0).routes.at(0).lookup->sql(ids, 11),
              HasSubstr("WHERE (t0.`user_id` BETWEEN -2 AND 7 OR t0.`user_id` IN (40, 41, 9, "
                        "9223372036854775807, 9223372036854775808)) LIMIT"));
}

TEST(Lookup, KnowsThatNoIndexFindsATextByANumber) {
  const query::Plan watches = plan_in_shop("SELECT total FROM orders WHERE id = ${email}", "users");
  const query::Lookup::Step& step = watches.at(0).routes.at(0).lookup->steps.at(0);
  EXPECT_FALSE(step.indexed);
  EXPECT_THAT(query::cure_for(step), HasSubstr("give email the type of id, int"));
}

}  // namespace
}  // namespace lockstep::test
