#include "lab/demo.h"

#include "base/errors.h"
#include "lab/actor.h"

namespace lockstep::lab {
namespace {

constexpr std::string_view order_rule = R"([[rule]]
table = "shop.orders"
keys = ["order:${id}"]
depends_on = ["SELECT name FROM customer WHERE id = ${customer_id}"]
)";

Stage::Extras orders() {
  return {{"CREATE TABLE shop.customer (id INT PRIMARY KEY, name TEXT)",
           "CREATE TABLE shop.orders (id INT PRIMARY KEY, customer_id INT, KEY (customer_id))",
           "INSERT INTO shop.customer VALUES (7, 'Ann'), (8, 'Bo')",
           "INSERT INTO shop.orders VALUES (1, 7), (2, 7), (3, 8)"},
          std::string(order_rule)};
}

/// Runs `update`, and returns the microseconds from its commit until none of `keys` is cached.
int64_t time_until_gone(Stage& stage, const std::string& update,
                        const std::vector<std::string>& keys) {
  stage.database().query(update);
  const TimePoint committed = Clock::now();
  for (const std::string& key : keys) {
    if (!stage.wait_until([&] { return stage.redis().call({"GET", key}).is_nil(); }, 20s, 0s)) {
      throw unavailable("{} was still cached 20s after: {}", key, update);
    }
  }
  return (Clock::now() - committed) / 1us;
}

void show_row(Stage& stage) {
  const Item item = stage.new_item(Strategy::binlog);
  Actor application(stage, Strategy::binlog, "application", nullptr);
  fmt::print("lockstep follows shop.product with one rule: keys = [\"product:${{id}}\"]\n\n");
  const int before = application.read(item);
  fmt::print("1. The application reads stock {}, and Redis now holds {} = {}\n", before, item.key(),
             stage.redis().call({"GET", item.key()}).text);
  const std::string update = item.update(before - 1);
  fmt::print("2. Plain SQL, which knows of no cache: {}\n", update);
  fmt::print("3. {} microseconds after the commit, {} is gone\n",
             time_until_gone(stage, update, {item.key()}), item.key());
  fmt::print("4. The next read gives {}\n", application.read(item));
}

/// Reads the three orders through the cache.
std::string read_orders(Stage& stage) {
  std::string seen;
  for (const int id : {1, 2, 3}) {
    const std::string key = fmt::format("order:{}", id);
    redis::Reply name = stage.redis().call({"GET", key});
    const bool is_hit = !name.is_nil();
    if (!is_hit) {
      name.text = stage.database()
                      .query(fmt::format("SELECT name FROM shop.orders o JOIN shop.customer c"
                                         " ON c.id = customer_id WHERE o.id = {}",
                                         id))
                      .text();
      stage.redis().call({"SET", key, name.text});
    }
    seen += fmt::format("{}{} = {}{}", id == 1 ? "" : ", ", key, name.text,
                        is_hit ? " (still cached)" : "");
  }
  return seen;
}

void show_join(Stage& stage) {
  fmt::print("\nA cached order shows its customer's name. Its rule says so:\n\n{}\n", order_rule);
  fmt::print("5. The application caches {}\n", read_orders(stage));
  const std::string update = "UPDATE shop.customer SET name = 'Anna' WHERE id = 7";
  fmt::print("6. Plain SQL, which names no order: {}\n", update);
  fmt::print("7. lockstep looks her orders up. {} microseconds after the commit, both are gone\n",
             time_until_gone(stage, update, {"order:1", "order:2"}));
  fmt::print("8. The next reads give {}\n", read_orders(stage));
}

}  // namespace

void run_demo(const std::stop_token& stop) {
  Stage stage(stop, orders());
  show_row(stage);
  show_join(stage);
}

}  // namespace lockstep::lab
