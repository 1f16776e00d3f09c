package lockstep;

import static lockstep.Pause.onThread;
import static lockstep.Pause.result;
import static lockstep.Server.eventually;
import static lockstep.Shop.NOTHING;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.cache.Cache;
import org.springframework.cache.CacheManager;
import org.springframework.dao.QueryTimeoutException;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.serializer.RedisSerializer;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.DefaultTransactionStatus;
import org.springframework.transaction.support.TransactionCallback;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

class TransactionsTest extends ShopFixture {
  private final String intent = "lockstep:intent1:{" + key + "}";

  private final Cache cache = SHOP.getBean(CacheManager.class).getCache("stock");

  private static TransactionTemplate transaction() {
    return new TransactionTemplate(SHOP.getBean(PlatformTransactionManager.class));
  }

  private static TransactionTemplate readOnly() {
    TransactionTemplate template = transaction();
    template.setReadOnly(true);
    return template;
  }

  private static TransactionTemplate losingTheCommitsReply() {
    return new TransactionTemplate(
        new JdbcTransactionManager(SHOP.getBean(DataSource.class)) {
          private static final long serialVersionUID = 1;

          @Override
          protected void doCommit(DefaultTransactionStatus status) {
            super.doCommit(status);
            throw new QueryTimeoutException("no reply");
          }
        });
  }

  private Lockstep.Outcome setStrongly(int amount) {
    return lockstep.writeStrong(List.of(key), () -> stock.replace(id, amount, NOTHING));
  }

  @ParameterizedTest
  @ValueSource(strings = {"evict", "put", "all"})
  void evictionFollowsTheCommit(String how) {
    transaction()
        .executeWithoutResult(
            status -> {
              switch (how) {
                case "evict" -> stock.set(id, 2);
                case "put" -> stock.setAndPut(id, 2, NOTHING);
                default -> stock.setEvictingAll(id, 2);
              }
              assertThat(readElsewhere()).isOne();
            });
    assertThat(read()).isEqualTo(2);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void writerReadsItsOwnWriteAndCachesNoneOfIt(boolean sync) {
    read();
    transaction()
        .executeWithoutResult(
            status -> {
              stock.replace(id, 2, NOTHING);
              assertThat(read(sync, NOTHING)).isEqualTo(2);
              status.setRollbackOnly();
            });
    assertThat(read(sync, NO_LOAD)).isOne();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void readOnlyTransactionHitsButItsOldSnapshotNeverFills(boolean sync) {
    readOnly()
        .executeWithoutResult(
            status -> {
              stock.select(id, NOTHING);
              result(onThread(() -> stock.setAndPut(id, 2, NOTHING)));
              assertThat(read(sync, NOTHING)).isOne();
              assertThat(redis.get(key)).contains(" lockstep:never=");
              assertThat(redis.ttl(key)).isBetween(1L, 600L);
              assertThat(readElsewhere()).isEqualTo(2);
              assertThat(read(sync, NO_LOAD)).isEqualTo(2);
            });
    assertThat(read(sync, NO_LOAD)).isEqualTo(2);
  }

  @Test
  void capOnLoadsSparesOnlyTransactionsThatWrite() {
    var options = new LockstepOptions().setMaxUnleasedLoads(1).setWait(Duration.ZERO);
    try (var capped = new Lockstep(SHOP.getBean(RedisConnectionFactory.class), options)) {
      RedisSerializer<String> text = RedisSerializer.string();
      ReadOptions unleased = ReadOptions.DEFAULT.withoutFill();
      TransactionCallback<String> read = status -> capped.get("k", text, unleased, () -> "v");
      Pause pause = new Pause();
      pause.start(() -> capped.get("k", text, unleased, () -> pause.thenReturn("v")));
      assertThatThrownBy(() -> readOnly().execute(read))
          .isInstanceOf(CacheUnavailableException.class);
      assertThat(transaction().execute(read)).isEqualTo("v");
      pause.release();
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void loaderThatWritesDoesNotFill(boolean sync) {
    transaction().execute(status -> read(sync, () -> stock.replace(-id, 2, NOTHING)));
    assertThat(redis.exists(key)).isFalse();
  }

  @Test
  void loaderWhoseOwnTransactionRollsBackDoesNotFill() {
    TransactionCallback<Integer> trial =
        status -> {
          status.setRollbackOnly();
          stock.replace(id, 2, NOTHING);
          return stock.select(id, NOTHING);
        };
    assertThat(cache.get(id, () -> transaction().execute(trial))).isEqualTo(2);
    assertThat(read()).isOne();
  }

  @Test
  void readUncommittedNeverFills() {
    TransactionTemplate dirty = readOnly();
    dirty.setIsolationLevel(TransactionDefinition.ISOLATION_READ_UNCOMMITTED);
    dirty.execute(status -> read() + read());
    cache.get(id, () -> dirty.execute(status -> stock.select(id, NOTHING)));
    assertThat(redis.exists(key)).isFalse();
  }

  @Test
  void evictionAloneMakesTheTransactionOneThatHasWritten() {
    read();
    transaction()
        .executeWithoutResult(
            status -> {
              Shop.store(id, 2);
              cache.evict(id);
              assertThat(read()).isEqualTo(2);
            });
  }

  @Test
  void innerTransactionFillsThoughTheOuterHasWritten() {
    TransactionTemplate inner = transaction();
    inner.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
    transaction()
        .executeWithoutResult(
            outer -> {
              stock.replace(id, 2, NOTHING);
              assertThat(inner.<Integer>execute(status -> read())).isOne();
              assertThat(read()).isEqualTo(2);
              outer.setRollbackOnly();
            });
    assertThat(stock.read(id, NO_LOAD)).isOne();
  }

  @Test
  void getThenPutByHandIsCachedByTheSecondTransaction() {
    for (int i = 0; i < 2; i++) {
      transaction()
          .executeWithoutResult(
              status -> {
                stock.select(-id, NOTHING);
                assertThat(cache.get(id)).isNull();
                cache.put(id, stock.select(id, NOTHING));
              });
    }
    assertThat(stock.read(id, NO_LOAD)).isOne();
  }

  @Test
  void putByHandDoesNotOutliveTransactionThatGoesOnToWrite() {
    transaction()
        .executeWithoutResult(
            status -> {
              assertThat(cache.get(id)).isNull();
              cache.put(id, 2);
              stock.replace(id, 2, NOTHING);
              status.setRollbackOnly();
            });
    assertThat(read()).isOne();
  }

  @Test
  void transactionThatOpensAfterTheLeaseFills() {
    assertThat(stock.readTransactional(id)).isOne();
    assertThat(stock.read(id, NO_LOAD)).isOne();
  }

  @Test
  void leaseFromBeforeTheTransactionDoesNotFillInsideIt() {
    assertThat(cache.get(id)).isNull();
    transaction()
        .executeWithoutResult(
            status -> {
              cache.put(id, 2);
              assertThat(redis.exists(key)).isFalse();
            });
  }

  @Test
  void innerTransactionEvictsAtItsOwnCommit() {
    TransactionTemplate inner = transaction();
    inner.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
    read();
    transaction()
        .executeWithoutResult(
            outer -> {
              stock.set(-id, 0);
              inner.executeWithoutResult(status -> stock.set(id, 2));
              assertThat(redis.exists(key)).isFalse();
            });
  }

  @ParameterizedTest
  @ValueSource(strings = {"REQUIRES_NEW", "NOT_SUPPORTED"})
  void evictionInsideAnInnerScopeFollowsTheOuterCommitToo(String propagation) {
    TransactionTemplate inner = transaction();
    inner.setPropagationBehaviorName("PROPAGATION_" + propagation);
    transaction()
        .executeWithoutResult(
            outer -> {
              inner.executeWithoutResult(status -> cache.evict(id));
              stock.replace(id, 2, NOTHING);
              assertThat(readElsewhere()).isOne();
            });
    assertThat(read()).isEqualTo(2);
  }

  @Test
  void outerTransactionThatOnlyReadsRepeatsNoEviction() {
    TransactionTemplate inner = transaction();
    inner.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
    transaction()
        .executeWithoutResult(
            outer -> {
              stock.select(id, NOTHING);
              inner.executeWithoutResult(status -> stock.set(id, 2));
              readElsewhere();
            });
    assertThat(stock.read(id, NO_LOAD)).isEqualTo(2);
  }

  @Test
  void evictionFollowsTransactionThatSpringDoesNotRun() throws SQLException {
    try (var connection = SHOP.getBean(DataSource.class).getConnection()) {
      connection.setAutoCommit(false);
      connection.createStatement().execute("UPDATE stock SET amount = 2 WHERE id = " + id);
      cache.evict(id);
      assertThat(readElsewhere()).isOne();
      connection.commit();
      assertThat(readElsewhere()).isEqualTo(2);
    }
  }

  @Test
  void intentStaysUntilTheLastTransactionThatHasWritten() {
    TransactionTemplate inner = transaction();
    inner.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
    transaction()
        .executeWithoutResult(
            outer -> {
              stock.replace(id, 2, NOTHING);
              inner.execute(status -> lockstep.writeStrong(List.of(key), NOTHING));
              assertThat(redis.exists(intent)).isTrue();
            });
    assertThat(redis.exists(intent)).isFalse();
  }

  @Test
  void callbacksAfterTheCommitFindTheKeyGoneAndMayEvict() {
    List<Integer> seen = new ArrayList<>();
    var callbacks =
        new TransactionSynchronization() {
          @Override
          public void afterCommit() {
            seen.add(readElsewhere());
            Shop.store(id, 3);
            lockstep.invalidate(List.of(key));
          }

          @Override
          public void afterCompletion(int status) {
            seen.add(readElsewhere());
            Shop.store(id, 4);
            lockstep.invalidate(List.of(key));
          }
        };
    read();
    transaction()
        .executeWithoutResult(
            status -> {
              TransactionSynchronizationManager.registerSynchronization(callbacks);
              stock.set(id, 2);
            });
    seen.add(read());
    assertThat(seen).containsExactly(2, 3, 4);
  }

  @Test
  void commitOfUnknownOutcomeEvicts() {
    read();
    assertThatThrownBy(() -> losingTheCommitsReply().executeWithoutResult(s -> stock.set(id, 2)))
        .hasMessage("no reply");
    assertThat(read()).isEqualTo(2);
  }

  @Test
  void strongWritePausesReadersUntilItsTransactionHasCommitted() {
    read();
    long waits = lockstep.stats().waits();
    var reader =
        transaction()
            .execute(
                status -> {
                  assertThat(setStrongly(2)).isEqualTo(Lockstep.Outcome.DEFERRED);
                  var waiting = onThread(this::read);
                  eventually(() -> lockstep.stats().waits() > waits);
                  return waiting;
                });
    assertThat(result(reader)).isEqualTo(2);
    assertThat(redis.exists(intent)).isFalse();
  }

  @Test
  void intentOutlivesOnlyCommitOfUnknownOutcome() {
    transaction()
        .executeWithoutResult(
            status -> {
              setStrongly(2);
              status.setRollbackOnly();
            });
    assertThat(redis.exists(intent)).isFalse();
    assertThatThrownBy(() -> losingTheCommitsReply().execute(status -> setStrongly(2)))
        .hasMessage("no reply");
    assertThat(redis.pttl(intent)).isPositive();
  }
}
