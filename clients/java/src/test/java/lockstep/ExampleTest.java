package lockstep;

import static lockstep.Pause.onThread;
import static lockstep.Pause.result;
import static org.assertj.core.api.Assertions.assertThat;

import com.zaxxer.hikari.HikariDataSource;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.cache.Cache;
import org.springframework.cache.CacheManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionTemplate;
import shop.Product;

/** The races of transactions and sessions, on JPA, MyBatis and JdbcTemplate. */
class ExampleTest extends ExampleFixture {
  private final Cache prices = APP.getBean(CacheManager.class).getCache("prices");

  @Test
  void pageIsCachedByItsSecondRequestAndFollowsWrites() {
    String page = "/products/" + id;
    assertThat(loadsOf(() -> IntStream.range(0, 5).forEach(i -> http("GET", page)))).isEqualTo(6);
    http("PUT", page + "/price/2");
    assertThat(http("GET", page)).isEqualTo("{\"price\":2,\"stock\":1,\"rating\":1}");
  }

  @ParameterizedTest
  @CsvSource({"JPA, false", "JPA, true", "MYBATIS, false", "JDBC, false", "JDBC, true"})
  void hundredTransactionsThatHaveReadLoadTwice(Via via, boolean readOnly) {
    Runnable call =
        () ->
            transaction(readOnly)
                .executeWithoutResult(
                    status -> {
                      readUncached(via);
                      assertThat(via.read.apply(id)).isOne();
                    });
    assertThat(loadsOf(() -> IntStream.range(0, 100).forEach(i -> call.run()))).isEqualTo(2);
  }

  @ParameterizedTest
  @EnumSource
  void transactionThatHasNotReadFillsAtOnce(Via via) {
    inTransaction(() -> via.read.apply(id));
    assertThat(isCached(via)).isTrue();
  }

  @ParameterizedTest
  @EnumSource
  void oldSnapshotNeverFills(Via via) {
    leaveNote(via);
    transaction(false)
        .executeWithoutResult(
            status -> {
              readUncached(via);
              changeElsewhere(via, 2);
              assertThat(via.read.apply(id)).isOne();
              assertThat(via.read.apply(id)).as("its own note is too young").isOne();
            });
    assertThat(via.read.apply(id)).isEqualTo(2);
  }

  @ParameterizedTest
  @EnumSource
  void writerSeesItsWriteAndCachesNoneOfIt(Via via) {
    via.read.apply(id);
    transaction(false)
        .executeWithoutResult(
            status -> {
              via.write.accept(id, 2);
              assertThat(via.read.apply(id)).isEqualTo(2);
              assertThat(isCached(via)).as("the eviction waits for the end").isTrue();
              status.setRollbackOnly();
            });
    assertThat(via.read.apply(id)).isOne();
  }

  @ParameterizedTest
  @ValueSource(strings = {"field", "flushed", "label", "remove", "mapper"})
  void writeWithoutEvictionIsSeenAndNotCached(String how) {
    Consumer<Product> change =
        product -> {
          switch (how) {
            case "label" -> product.labels.add("new");
            case "remove" -> PRODUCTS.delete(product);
            case "mapper" -> MAPPER.update(id, 2);
            default -> product.price = 2;
          }
          if (how.equals("flushed")) {
            PRODUCTS.count();
          }
        };
    leaveNote(Via.JPA);
    CATALOG.rating(id);
    transaction(false)
        .executeWithoutResult(
            status -> {
              change.accept(PRODUCTS.findById(id).orElseThrow());
              assertThat(loadsOf(() -> CATALOG.rating(id))).isOne();
              CATALOG.price(id);
              status.setRollbackOnly();
            });
    assertThat(isCached(Via.JPA)).isFalse();
  }

  @Test
  void entityChangedInReadOnlyTransactionIsNotCached() {
    leaveNote(Via.JPA);
    transaction(true)
        .executeWithoutResult(
            status -> {
              PRODUCTS.findById(id).orElseThrow().price = 2;
              assertThat(CATALOG.price(id)).isEqualTo(2);
            });
    assertThat(CATALOG.price(id)).isOne();
  }

  @Test
  void loaderWhoseOwnTransactionRollsBackAnUnflushedChangeDoesNotFill() {
    prices.get(
        id,
        () ->
            transaction(false)
                .execute(
                    status -> {
                      status.setRollbackOnly();
                      return ++PRODUCTS.findById(id).orElseThrow().price;
                    }));
    assertThat(CATALOG.price(id)).isOne();
  }

  @Test
  void openInViewDoesNotCacheAnEntityThatItLoadedEarlier() {
    inRequest(
        () -> {
          readUncached(Via.JPA);
          changeElsewhere(Via.JPA, 2);
          assertThat(CATALOG.price(id)).isOne();
          assertThat(inTransaction(() -> CATALOG.price(id))).isOne();
        });
    inRequest(() -> assertThat(PRODUCTS.findById(id).get().price + CATALOG.price(id)).isEqualTo(4));
    assertThat(isCached(Via.JPA)).isTrue();
  }

  @Test
  void openInViewDoesNotCacheAnEntityThatWasNeverSaved() {
    leaveNote(Via.JPA);
    inRequest(
        () -> {
          PRODUCTS.findById(id).orElseThrow().price = 2;
          assertThat(CATALOG.price(id)).isEqualTo(2);
        });
    assertThat(CATALOG.price(id)).isOne();
  }

  @Test
  void requestThatHasNotReadFillsAtOnce() {
    inRequest(() -> CATALOG.price(id));
    assertThat(isCached(Via.JPA)).isTrue();
  }

  @Test
  void requestDoesNotCacheWhatItReadBeforeTheMiss() {
    inRequest(
        () -> {
          int read = MAPPER.find(id).stock;
          changeElsewhere(Via.JPA, 2);
          prices.get(id, () -> read);
        });
    assertThat(CATALOG.price(id)).isEqualTo(2);
  }

  @Test
  void readCommittedFillsAtOnceButNotFromEarlierEntities() {
    TransactionTemplate committed = transaction(false);
    committed.setIsolationLevel(TransactionDefinition.ISOLATION_READ_COMMITTED);
    committed.executeWithoutResult(
        status -> {
          readUncached(Via.MYBATIS);
          changeElsewhere(Via.MYBATIS, 2);
          assertThat(CATALOG.stock(id)).isEqualTo(2);
          readUncached(Via.JPA);
          changeElsewhere(Via.JPA, 2);
          assertThat(CATALOG.price(id)).isOne();
        });
    assertThat(isCached(Via.MYBATIS)).isTrue();
    assertThat(CATALOG.price(id)).isEqualTo(2);
  }

  @Test
  void myBatisSessionCacheIsNotWhatGetsCached() {
    leaveNote(Via.MYBATIS);
    inTransaction(() -> ++MAPPER.find(id).stock + CATALOG.stock(id));
    assertThat(isCached(Via.MYBATIS)).isTrue();
    assertThat(CATALOG.stock(id)).isOne();
  }

  @Test
  void transactionDoesNotWaitForLeaseWhoseHolderWaitsForItsConnection() {
    var pool = APP.getBean(HikariDataSource.class).getHikariPoolMXBean();
    var holder =
        inTransaction(
            () -> {
              final var starved = onThread(() -> CATALOG.rating(id));
              Server.eventually(() -> pool.getThreadsAwaitingConnection() == 1);
              long waits = LOCKSTEP.stats().waits();
              assertThat(CATALOG.rating(id)).isOne();
              assertThat(LOCKSTEP.stats().waits()).isEqualTo(waits);
              return starved;
            });
    assertThat(result(holder)).isOne();
  }

  @Test
  void countersAreInMicrometer() {
    MeterRegistry meters = APP.getBean(MeterRegistry.class);
    var hits = meters.get("cache.gets").tags("cache", "prices", "result", "hit").functionCounter();
    final double before = hits.count();
    CATALOG.price(id);
    CATALOG.price(id);
    assertThat(hits.count()).isEqualTo(before + 1);
    assertThat(hits.getId().getTag("cache.manager")).isEqualTo("cacheManager");
    assertThat(http("GET", "/actuator/metrics/lockstep.loads"))
        .contains("\"value\":" + LOCKSTEP.stats().loads() + ".0");
    assertThat(meters.get("hikaricp.connections.max").gauge().value()).isOne();
  }
}
