package lockstep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.r2dbc.spi.ConnectionFactories;
import io.r2dbc.spi.ConnectionFactory;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.data.redis.cache.RedisCacheManager;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.r2dbc.connection.R2dbcTransactionManager;
import org.springframework.r2dbc.core.DatabaseClient;
import org.springframework.transaction.reactive.TransactionalOperator;
import reactor.core.publisher.Mono;

/** A second instance of the shop, on R2DBC. */
class ReactiveTest extends ShopFixture {
  private static final ConnectionFactory DATABASE =
      ConnectionFactories.get("r2dbc:mariadb://root@127.0.0.1:" + Shop.MARIADB.port + "/shop");
  private static final ConfigurableApplicationContext APP =
      new SpringApplicationBuilder(App.class)
          .web(WebApplicationType.NONE)
          .run("--lockstep.caches=stock", "--spring.main.banner-mode=off");

  private final Stock reactive = APP.getBean(Stock.class);
  private final TransactionalOperator transaction =
      TransactionalOperator.create(APP.getBean(R2dbcTransactionManager.class));

  @EnableCaching
  @Import(Stock.class)
  @ImportAutoConfiguration(LockstepAutoConfiguration.class)
  static class App {
    @Bean
    RedisConnectionFactory redis() {
      return Connections.to(Shop.REDIS.port, Duration.ofSeconds(20));
    }

    @Bean
    RedisCacheManager cacheManager(RedisConnectionFactory redis) {
      return RedisCacheManager.create(redis);
    }

    @Bean
    R2dbcTransactionManager transactions() {
      return new R2dbcTransactionManager(DATABASE);
    }
  }

  static class Stock {
    private final DatabaseClient client = DatabaseClient.create(DATABASE);

    @Cacheable(cacheNames = "stock", sync = true)
    Mono<Integer> read(int id) {
      var select = client.sql("SELECT amount FROM stock WHERE id = ?").bind(0, id);
      return select.map(row -> row.get(0, Integer.class)).one();
    }

    @CacheEvict("stock")
    Mono<Void> increment(int id) {
      return incrementUnevicted(id);
    }

    Mono<Void> incrementUnevicted(int id) {
      return client.sql("UPDATE stock SET amount = amount + 1 WHERE id = ?").bind(0, id).then();
    }
  }

  @AfterAll
  static void stop() {
    APP.close();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void deleteIsRepeatedAfterTheCommit(boolean byHand) {
    Runnable invalidate = () -> APP.getBean(Lockstep.class).invalidate(List.of(key));
    Mono<Void> write =
        byHand
            ? reactive.incrementUnevicted(id).then(Mono.fromRunnable(invalidate))
            : reactive.increment(id);
    Mono<Integer> readBeforeCommit = write.then(Mono.fromCallable(this::readElsewhere));
    assertThat(transaction.transactional(readBeforeCommit).block()).isOne();
    assertThat(read()).isEqualTo(2);
  }

  @Test
  void readIsRefusedOnlyInsideTransaction() {
    assertThat(reactive.read(id).block()).isOne();
    assertThat(stock.read(id, NO_LOAD)).isOne();
    assertThatIllegalStateException()
        .isThrownBy(() -> transaction.transactional(reactive.read(id)).block())
        .withMessageContaining("inside a reactive transaction");
  }
}
