package lockstep;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.junit.jupiter.api.BeforeEach;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import shop.Catalog;
import shop.Products;
import shop.StockMapper;

/**
 * Runs examples/spring with a pool of one connection, and gives each test a new product whose
 * columns are all 1.
 */
abstract class ExampleFixture {
  static final ConfigurableApplicationContext APP =
      Example.start(
          true,
          List.of(Errand.class),
          "spring.datasource.hikari.maximum-pool-size=1",
          "lockstep.lease=5m",
          "lockstep.wait=5m");
  static final Catalog CATALOG = APP.getBean(Catalog.class);
  static final Products PRODUCTS = APP.getBean(Products.class);
  static final StockMapper MAPPER = APP.getBean(StockMapper.class);
  static final Lockstep LOCKSTEP = APP.getBean(Lockstep.class);
  private static final HttpClient HTTP = HttpClient.newHttpClient();
  private static final AtomicInteger IDS = new AtomicInteger(1000);

  final int id = IDS.incrementAndGet();

  /** A column, and the library that the example reads and writes it with. */
  enum Via {
    JPA("price", "prices", CATALOG::price, CATALOG::setPrice),
    MYBATIS("stock", "stock", CATALOG::stock, CATALOG::setStock),
    JDBC("rating", "ratings", CATALOG::rating, CATALOG::setRating);

    final String column;
    final String cache;
    final Function<Integer, Integer> read;
    final BiConsumer<Integer, Integer> write;

    Via(
        String column,
        String cache,
        Function<Integer, Integer> read,
        BiConsumer<Integer, Integer> write) {
      this.column = column;
      this.cache = cache;
      this.read = read;
      this.write = write;
    }
  }

  /** Runs a test's code in a real request, and so under open-in-view. */
  @RestController
  static class Errand {
    static volatile Runnable task;

    @GetMapping("/errand")
    void run() {
      task.run();
    }
  }

  @BeforeEach
  void insertProduct() {
    Shop.commit("INSERT INTO product (id, price, stock, rating) VALUES (?, 1, 1, 1)", id);
  }

  static String http(String method, String path) {
    String port = APP.getEnvironment().getProperty("local.server.port");
    var request =
        HttpRequest.newBuilder(URI.create("http://" + Connections.HOST + ":" + port + path));
    request.method(method, HttpRequest.BodyPublishers.noBody());
    var response =
        Server.unchecked(() -> HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString()));
    assertThat(response.statusCode()).as(response.body()).isEqualTo(200);
    return response.body();
  }

  static void inRequest(Runnable code) {
    FutureTask<Void> task = new FutureTask<>(code, null);
    Errand.task = task;
    http("GET", "/errand");
    Server.unchecked(task::get);
  }

  static TransactionTemplate transaction(boolean readOnly) {
    var template = new TransactionTemplate(APP.getBean(PlatformTransactionManager.class));
    template.setReadOnly(readOnly);
    return template;
  }

  static <T> T inTransaction(Supplier<T> code) {
    return transaction(false).execute(status -> code.get());
  }

  static long loadsOf(Runnable code) {
    long before = LOCKSTEP.stats().loads();
    code.run();
    return LOCKSTEP.stats().loads() - before;
  }

  /** Loads the row into the snapshot, and into the library's session. */
  void readUncached(Via via) {
    switch (via) {
      case JPA -> PRODUCTS.findById(id);
      case MYBATIS -> MAPPER.find(id);
      default ->
          APP.getBean(JdbcTemplate.class).queryForList("SELECT * FROM product WHERE id = ?", id);
    }
  }

  /** Leaves a note that the next transaction could fill against. */
  void leaveNote(Via via) {
    inTransaction(() -> PRODUCTS.count() + via.read.apply(id));
    assertThat(isCached(via)).isFalse();
  }

  /** As another process would. */
  void changeElsewhere(Via via, int value) {
    Shop.commit("UPDATE product SET " + via.column + " = ? WHERE id = ?", value, id);
    try (var redis = Shop.REDIS.client()) {
      redis.unlink(key(via));
    }
  }

  boolean isCached(Via via) {
    try (var redis = Shop.REDIS.client()) {
      return String.valueOf(redis.get(key(via))).startsWith("ls1 value ");
    }
  }

  String key(Via via) {
    return "fenced:" + via.cache + "::" + id;
  }
}
