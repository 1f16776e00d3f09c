#include "lab/demo.h"

#include "base/errors.h"
#include "lab/actor.h"

namespace lockstep::lab {

void run_demo(Stage& stage) {
  const Item item = stage.new_item(Strategy::binlog);
  Actor application(stage, Strategy::binlog, "application", nullptr);
  const auto cached = [&] { return stage.redis().call({"GET", item.key()}); };

  fmt::print("lockstep follows shop.product with one rule: keys = [\"product:${{id}}\"]\n\n");
  const int before = application.read(item);
  fmt::print("1. The application reads stock {}, and Redis now holds {} = {}\n", before, item.key(),
             cached().text);

  const std::string update = item.update(before - 1);
  stage.database().query(update);
  const TimePoint committed = Clock::now();
  const bool gone = stage.wait_until([&] { return cached().is_nil(); }, 20s, 0s);
  const Duration lag = Clock::now() - committed;
  fmt::print("2. Plain SQL, which knows of no cache: {}\n", update);
  if (!gone) throw unavailable("{} was still cached {} later", item.key(), format_duration(lag));

  fmt::print("3. {} microseconds after the commit, {} is gone\n", lag / 1us, item.key());
  fmt::print("4. The next read gives {}\n", application.read(item));
}

}  // namespace lockstep::lab
