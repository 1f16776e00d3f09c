package lockstep;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.cache.annotation.CacheConfig;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.CachePut;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.transaction.annotation.Transactional;

/** A Spring Boot application whose code knows nothing of lockstep, and its servers. */
@Configuration
@EnableAutoConfiguration(
    excludeName = {
      Shop.R2DBC_3,
      Shop.R2DBC_4,
      "org.springframework.boot.autoconfigure.orm.jpa.HibernateJpaAutoConfiguration",
      "org.springframework.boot.hibernate.autoconfigure.HibernateJpaAutoConfiguration"
    })
@EnableCaching
@Import(Shop.Stock.class)
class Shop {
  static final String LOCKSTEP = "lockstep.LockstepAutoConfiguration,lockstep.WatchedDataSources";

  // In Spring Boot 3 and 4. Either would take the place of the DataSource.
  static final String R2DBC_3 =
      "org.springframework.boot.autoconfigure.r2dbc.R2dbcAutoConfiguration";
  static final String R2DBC_4 =
      "org.springframework.boot.r2dbc.autoconfigure.R2dbcAutoConfiguration";

  static final Server REDIS = Server.redis().closeAtExit();
  static final Server MARIADB = Server.mariadb().closeAtExit();
  static final Runnable NOTHING = () -> {};

  static final String URL =
      "jdbc:mariadb://127.0.0.1:" + MARIADB.port + "/shop?user=root&createDatabaseIfNotExist=true";
  private static final JdbcTemplate ADMIN = new JdbcTemplate(new DriverManagerDataSource(URL));

  static {
    ADMIN.execute("CREATE TABLE stock (id INT PRIMARY KEY, amount INT)");
  }

  static ConfigurableApplicationContext start(String... properties) {
    List<String> all = new ArrayList<>(List.of(properties));
    all.addAll(
        List.of(
            "spring.main.banner-mode=off",
            "spring.data.jpa.repositories.enabled=false",
            "spring.data.redis.repositories.enabled=false",
            "spring.main.web-application-type=none",
            "spring.datasource.url=" + URL,
            "spring.data.redis.host=" + Connections.HOST,
            "spring.data.redis.port=" + REDIS.port,
            "spring.data.redis.timeout=20s",
            "lockstep.lease=5m",
            "lockstep.intent=5m",
            "lockstep.wait=1m"));
    return new SpringApplicationBuilder(Shop.class).properties(all.toArray(String[]::new)).run();
  }

  /** Outside the caller's transaction, which would notice the connection. It evicts nothing. */
  static void commit(String sql, Object... values) {
    Pause.result(Pause.onThread(() -> ADMIN.update(sql, values)));
  }

  static void store(int id, int amount) {
    commit("REPLACE INTO stock VALUES (?, ?)", id, amount);
  }

  /**
   * Each method runs its last argument after its SQL, so that a test can pause or fail it there.
   */
  @CacheConfig(cacheNames = "stock")
  static class Stock {
    private final JdbcTemplate jdbc;

    Stock(JdbcTemplate jdbc) {
      this.jdbc = jdbc;
    }

    @Cacheable(key = "#id")
    Integer read(int id, Runnable then) {
      return select(id, then);
    }

    @Cacheable(key = "#id", sync = true)
    Integer readSync(int id, Runnable then) {
      return select(id, then);
    }

    @Cacheable(key = "#id", unless = "#result == null")
    Optional<Integer> readUnlessMissing(int id) {
      return Optional.ofNullable(select(id, NOTHING));
    }

    @Cacheable(key = "#id")
    @Transactional(readOnly = true)
    Integer readTransactional(int id) {
      return select(id, NOTHING);
    }

    @Cacheable(key = "#id", sync = true)
    CompletableFuture<Integer> readLaterSync(int id, Runnable then) {
      return Pause.onThread(() -> select(id, then));
    }

    @Cacheable(key = "#id")
    CompletableFuture<Integer> readLater(int id) {
      return Pause.onThread(() -> select(id, NOTHING));
    }

    @Cacheable("other")
    Integer readOtherCache(int id) {
      return select(id, NOTHING);
    }

    @CacheEvict(key = "#id")
    void set(int id, int amount) {
      replace(id, amount, NOTHING);
    }

    @CacheEvict(key = "#id", beforeInvocation = true)
    @Transactional
    void setEvictingFirst(int id, int amount, Runnable then) {
      replace(id, amount, then);
    }

    @CacheEvict(allEntries = true)
    void setEvictingAll(int id, int amount) {
      replace(id, amount, NOTHING);
    }

    @CachePut(key = "#id")
    Integer setAndPut(int id, int amount, Runnable then) {
      replace(id, amount, then);
      return amount;
    }

    Integer select(int id, Runnable then) {
      var rows = jdbc.queryForList("SELECT amount FROM stock WHERE id = ?", Integer.class, id);
      then.run();
      return rows.isEmpty() ? null : rows.get(0);
    }

    void replace(int id, int amount, Runnable then) {
      jdbc.update("REPLACE INTO stock VALUES (?, ?)", id, amount);
      then.run();
    }
  }
}
