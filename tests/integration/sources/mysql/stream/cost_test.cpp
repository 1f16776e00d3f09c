// What the hot path costs, in counts that do not depend on the machine's load.

#include <cstdlib>
#include <new>

#include "integration/sources/mysql/stream/shop.h"
#include "sources/mysql/client/connection.h"

namespace {

thread_local size_t allocations = 0;

}  // namespace

void* operator new(size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace lockstep::test {
namespace {

class Cost : public OnEachFlavor {
 protected:
  void SetUp() override {
    REQUIRE_SERVER(GetParam());
    create_shop(server());
    source.emplace(server());
    connection.emplace(root_at(server().address()));
  }

  static const DatabaseServer& server() { return shared_database(GetParam()); }

  /// Those of a replay to the present, which must give `keys` keys.
  size_t allocations_for(size_t keys) {
    size_t seen = 0;
    change::Position reached;
    const change::Sink sink = [&](const change::Batch& batch) {
      seen += batch.keys.size();
      if (batch.position) reached = *batch.position;
    };
    const size_t before = allocations;
    source->source().replay(source->position(), sink, {});
    EXPECT_EQ(seen, keys);
    source->rewind(reached);
    return allocations - before;
  }

  void insert_one_by_one(int first, int count) {
    for (int id = first; id < first + count; ++id) {
      connection->query(fmt::format("INSERT INTO shop.w VALUES ({})", id));
    }
  }

  /// The server's count of the statements that the source can send, and this one.
  int reads() {
    const mysql::Result counts = connection->query(
        "SHOW GLOBAL STATUS WHERE Variable_name = 'Com_select' OR Variable_name LIKE 'Com_show%'");
    int sum = 0;
    for (size_t i = 0; i < counts.rows.size(); ++i) sum += std::stoi(counts.text(i, 1));
    return sum;
  }

  std::optional<ShopSource> source;
  std::optional<mysql::Connection> connection;
};

TEST_P(Cost, ALargeTransactionComesInBoundedBatches) {
  server().sql(insert_many(100));
  EXPECT_EQ(source->replay().keys.size(), 10'000);
  uint64_t rows = 0;
  for (const change::Batch& batch : source->batches()) {
    EXPECT_LE(batch.keys.size(), 2048);
    EXPECT_LT(std::chrono::abs(WallClock::now() - batch.committed_at.value()), 5min);
    rows += batch.rows;
  }
  EXPECT_EQ(rows, 10'000);
}

TEST_P(Cost, NothingIsAllocatedForARowOrATransaction) {
  const size_t for_connecting = allocations_for(0);
  server().sql(insert_many(200));
  insert_one_by_one(20'000, 2'000);
  // Buffers grow, a table is bound, and positions are spelled.
  EXPECT_LT(allocations_for(22'000), for_connecting + 1'000);
}

TEST_P(Cost, CatchingUpAsksTheBarrierRarely) {
  insert_one_by_one(0, 500);
  const int before = reads();
  EXPECT_EQ(source->replay().keys.size(), 500);
  EXPECT_LT(reads() - before, 100);
}

ON_BOTH_FLAVORS(Cost);

}  // namespace
}  // namespace lockstep::test
