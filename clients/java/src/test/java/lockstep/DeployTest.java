package lockstep;

import static lockstep.Server.eventually;
import static lockstep.Shop.NOTHING;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;

/** Instances of two versions of the shop share Redis and the database. */
class DeployTest extends ShopFixture {
  private static final String WITHOUT_LOCKSTEP = "spring.autoconfigure.exclude=" + Shop.LOCKSTEP;
  private static final String CONFIG =
      """
      [mysql]
      url = "mysql://root@127.0.0.1:%d"
      [redis]
      url = "redis://127.0.0.1:%d"
      [[rule]]
      table = "shop.stock"
      keys = ["stock::${id}", "fenced:stock::${id}"]
      """;
  private static final ConfigurableApplicationContext OLD = Shop.start(WITHOUT_LOCKSTEP);

  private final Shop.Stock old = OLD.getBean(Shop.Stock.class);
  private int amount = 1;

  @AfterAll
  static void stop() {
    OLD.close();
  }

  /** Each kind of write by the one is seen at once by the other, which had the row cached. */
  private void assertSeesWrites(Shop.Stock reader, Shop.Stock writer) {
    List<Runnable> writes =
        List.of(
            () -> writer.set(id, ++amount),
            () -> writer.setAndPut(id, ++amount, NOTHING),
            () -> writer.setEvictingAll(id, ++amount),
            () -> writer.setEvictingFirst(id, ++amount, NOTHING));
    for (Runnable write : writes) {
      reader.read(id, NOTHING);
      assertThat(reader.read(id, NO_LOAD)).isEqualTo(amount);
      write.run();
      assertThat(reader.read(id, NOTHING)).isEqualTo(amount);
    }
  }

  @Test
  void twoStepsNeedNoDaemon() {
    try (var instance = Shop.start("lockstep.prepared-caches=stock")) {
      Shop.Stock prepared = instance.getBean(Shop.Stock.class);
      assertSeesWrites(old, prepared);
      assertSeesWrites(prepared, old);
      assertSeesWrites(prepared, stock);
      assertSeesWrites(stock, prepared);

      redis.del("stock::" + id);
      prepared.read(id, NOTHING);
      assertThat(stock.read(id, NO_LOAD)).isEqualTo(amount);
    }
  }

  @Test
  void rollbackFindsNoOldValueAndNoEntryThatItCannotRead() {
    assertSeesWrites(old, stock);
    stock.set(id, 99);
    read();
    assertThat(old.read(id, NOTHING)).isEqualTo(99);
    assertThat(redis.keys("*")).containsExactlyInAnyOrder("stock::" + id, key);
  }

  @Test
  void oneStepBesideTheDaemon() {
    String program = System.getProperty("lockstep.program");
    assumeTrue(program != null, "-Dlockstep.program does not name the lockstep program");
    read();
    old.set(id, 2);
    assertThat(read()).as("without the daemon, the old version's write is missed").isOne();
    try (Server daemon = new Server()) {
      daemon.write("lockstep.toml", CONFIG.formatted(Shop.MARIADB.port, Shop.REDIS.port));
      daemon.start(List.of(program, "sync", "--config", "lockstep.toml"));
      eventually(() -> read() == 2);
      for (int next = 3; next < 9; next++) {
        int written = next;
        (next % 2 == 0 ? old : stock).set(id, written);
        eventually(() -> read() == written && old.read(id, NOTHING) == written);
      }
    }
  }
}
