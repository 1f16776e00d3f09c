package lockstep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import com.alibaba.druid.pool.DruidDataSource;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.data.redis.serializer.RedisSerializer;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.jdbc.datasource.LazyConnectionDataSourceProxy;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** Other pools, and transactions that Spring does not run. */
class DataSourcesTest extends ShopFixture {
  private final DataSource bean = SHOP.getBean(DataSource.class);
  private int loads;

  private String get(Supplier<String> loader) {
    return lockstep.get("k", RedisSerializer.string(), loader);
  }

  private int loadsOfFiveTransactions(DataSource source, boolean readOnly) {
    JdbcTemplate jdbc = new JdbcTemplate(source);
    TransactionTemplate transaction = new TransactionTemplate(new JdbcTransactionManager(source));
    transaction.setReadOnly(readOnly);
    loads = 0;
    for (int i = 0; i < 5; i++) {
      transaction.execute(
          status -> jdbc.queryForList("SELECT * FROM stock") + get(() -> "" + ++loads));
    }
    return loads;
  }

  @Test
  void druidKeepsItsOwnClasses() throws SQLException {
    try (DruidDataSource druid = Lockstep.watch(new DruidDataSource())) {
      druid.setUrl(Shop.URL);
      druid.setValidationQuery("SELECT 1");
      assertThat(loadsOfFiveTransactions(druid, false)).isEqualTo(2);
      try (var connection = druid.getConnection()) {
        assertThat(connection.getConnectionHolder()).isNotNull();
      }
      assertThat(druid.getActiveCount()).isZero();
    }
  }

  @Test
  void wrapperAroundWatchedPoolIsWatched() {
    assertThat(loadsOfFiveTransactions(new LazyConnectionDataSourceProxy(bean), false))
        .isEqualTo(2);
  }

  @Test
  void unwatchedTransactionNeverFillsAndHitsOnlyIfReadOnly() {
    DataSource unwatched = new DriverManagerDataSource(Shop.URL);
    assertThat(loadsOfFiveTransactions(unwatched, true)).isEqualTo(5);
    get(() -> "v");
    assertThat(loadsOfFiveTransactions(unwatched, true)).isZero();
    assertThat(loadsOfFiveTransactions(unwatched, false)).isEqualTo(5);
  }

  @Test
  void finalClassIsLeftAlone() {
    final class Sealed extends DriverManagerDataSource {}

    DataSource source = new Sealed();
    assertThat(new WatchedDataSources().postProcessAfterInitialization(source, "s"))
        .isSameAs(source);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Lockstep.watch(source))
        .withMessageContaining("is final");
  }

  @ParameterizedTest
  @ValueSource(strings = {"batch", "begin", "cursor", "unwrap", "reused", "savepoint"})
  void writeOnBareConnectionIsSeen(String how) throws SQLException {
    get(() -> "cached");
    String update = "UPDATE stock SET amount = 2 WHERE id = " + id;
    try (Connection connection = bean.getConnection();
        Statement statement = connection.createStatement()) {
      connection.setAutoCommit(how.equals("begin"));
      switch (how) {
        case "batch" -> statement.addBatch(update);
        case "begin" -> statement.execute("BEGIN");
        case "cursor" ->
            connection
                .createStatement(ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_UPDATABLE)
                .executeQuery("SELECT * FROM stock");
        case "unwrap" -> connection.unwrap(org.mariadb.jdbc.Connection.class);
        case "reused" -> {
          var prepared = connection.prepareStatement(update);
          prepared.execute();
          connection.commit();
          assertThat(get(() -> "loaded")).isEqualTo("cached");
          prepared.execute();
        }
        default -> {
          var savepoint = connection.setSavepoint();
          statement.getConnection().createStatement().execute(update);
          connection.rollback(savepoint);
        }
      }
      assertThat(get(() -> "loaded")).isEqualTo("loaded");
      statement.execute("ROLLBACK");
    }
    assertThat(get(() -> "loaded")).isEqualTo("cached");
  }
}
