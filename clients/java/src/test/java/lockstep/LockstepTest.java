package lockstep;

import static lockstep.Pause.onThread;
import static lockstep.Pause.result;
import static lockstep.Server.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.entry;
import static org.assertj.core.api.Assertions.fail;

import io.lettuce.core.ReadFrom;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceClientConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.serializer.RedisSerializer;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.args.ClientPauseMode;

/** What is particular to this client. clients/conformance has the races that all clients share. */
class LockstepTest {
  private static final RedisSerializer<String> TEXT = RedisSerializer.string();
  private static final Duration LONG = Duration.ofMinutes(5);
  private static final Server SERVER = Server.redis();
  private static final LettuceConnectionFactory CONNECTIONS = Connections.to(SERVER.port, LONG);

  private final Jedis redis = SERVER.client();
  private Lockstep lockstep = new Lockstep(CONNECTIONS, patient());

  private static LockstepOptions patient() {
    return new LockstepOptions().setLease(LONG).setIntent(LONG).setWait(LONG);
  }

  private void reopen(LockstepOptions options) {
    lockstep.close();
    lockstep = new Lockstep(CONNECTIONS, options);
  }

  private String get(String key, Supplier<String> loader) {
    return lockstep.get(key, TEXT, loader);
  }

  private void beginMaintenance(String mode) {
    long end = System.currentTimeMillis() + LONG.toMillis();
    redis.set("lockstep:maintenance", "ls1 maintenance " + mode + " " + end + "\nBack at 5\né");
    eventually(() -> lockstep.maintenanceNotice().isPresent());
  }

  @AfterEach
  void reset() {
    lockstep.close();
    redis.flushAll();
    redis.close();
  }

  @AfterAll
  static void stop() {
    CONNECTIONS.destroy();
    SERVER.close();
  }

  @Test
  void manyReadersShareOneLoad() {
    Pause pause = new Pause();
    var first = pause.start(() -> get("k", () -> pause.thenReturn("v")));
    final var others =
        IntStream.range(0, 20).mapToObj(i -> onThread(() -> get("k", () -> "no"))).toList();
    eventually(() -> lockstep.stats().waits() == 20);
    pause.release();
    assertThat(result(first)).isEqualTo("v");
    assertThat(others).allMatch(other -> result(other).equals("v"));
    assertThat(lockstep.stats()).isEqualTo(new Lockstep.Stats(0, 1, 20, 0, 0, 0, 0, 21, 0));
  }

  @Test
  void whatAnInnerReadMayNotCacheTheOuterOneDoesNot() {
    ReadOptions old = ReadOptions.DEFAULT.withSnapshot(Moment.now());
    get("page", () -> lockstep.get("row", TEXT, old, () -> "old"));
    assertThat(redis.exists("page")).isFalse();
    ReadOptions replica = ReadOptions.DEFAULT.withoutFill();
    get("page", () -> "" + lockstep.getMany(List.of("row"), TEXT, replica, keys -> Map.of()));
    assertThat(redis.exists("page")).isFalse();
    get(
        "page",
        () -> lockstep.get("row", TEXT, ReadOptions.DEFAULT.withSnapshot(Moment.now()), () -> "v"));
    assertThat(get("page", () -> "no")).isEqualTo("v");
  }

  @Test
  void batchLoadsWhatItLeasedBeforeItWaits() {
    get("hit", () -> "cached");
    Pause pause = new Pause();
    pause.start(() -> get("held", () -> pause.thenReturn("theirs")));
    var found =
        lockstep.getMany(
            List.of("held", "none", "new", "hit", "new"),
            TEXT,
            missing -> {
              assertThat(missing).containsExactly("none", "new");
              pause.release();
              return Map.of("new", "loaded", "unasked", "x");
            });
    assertThat(found)
        .containsExactly(entry("held", "theirs"), entry("new", "loaded"), entry("hit", "cached"));
    assertThat(get("none", () -> fail())).isNull();
  }

  @Test
  void batchThatFailsGivesAllLeasesBack() {
    assertThatThrownBy(() -> lockstep.getMany(List.of("a", "b"), TEXT, keys -> fail("no")))
        .hasMessage("no");
    assertThat(redis.dbSize()).isZero();
  }

  @Test
  void hundredDeletesAreSentBeforeAnyIsAnswered() {
    List<String> keys = IntStream.range(0, 100).mapToObj(i -> "k" + i + "x".repeat(100)).toList();
    redis.clientPause(LONG.toMillis(), ClientPauseMode.WRITE);
    var outcome = onThread(() -> lockstep.invalidate(keys));
    // A paused client's further commands wait in its query buffer.
    Pattern buffered = Pattern.compile("qbuf=\\d{5}");
    eventually(() -> buffered.matcher(redis.clientList()).find());
    redis.clientUnpause();
    assertThat(result(outcome)).isEqualTo(Lockstep.Outcome.DONE);
  }

  @Test
  void undecodableEntryIsLoadedAnew() {
    get("k", () -> "no object");
    assertThat(lockstep.get("k", RedisSerializer.java(), () -> 7)).isEqualTo(7);
    assertThat(lockstep.get("k", RedisSerializer.java(), () -> 8)).isEqualTo(7);
    assertThat(lockstep.stats().undecodableValues()).isOne();
  }

  @Test
  void optionsAreCopied() {
    LockstepOptions options =
        patient()
            .setPrefix("p:")
            .setTtl(Duration.ofDays(1))
            .setAbsentTtl(LONG)
            .setWatchdogCap(LONG)
            .setFailOnOutage(true)
            .setMaxUnleasedLoads(1)
            .setCaches(Set.of("a"))
            .setPreparedCaches(Set.of("b"))
            .setFencedPrefix("f:");
    reopen(options);
    assertThat(lockstep.context.options()).usingRecursiveComparison().isEqualTo(options);
    options.setTtl(Duration.ofMillis(1));
    get("k", () -> "v");
    assertThat(redis.ttl("k")).isGreaterThan(77_000);
  }

  @Test
  void readOptionsSetLifetimesAndTags() {
    ReadOptions read = ReadOptions.DEFAULT.withTtl(Duration.ofDays(1)).withTags("t");
    lockstep.get("k", TEXT, read, () -> "old");
    assertThat(redis.ttl("k")).isBetween(77_000L, 86_400L);
    lockstep.invalidate(List.of("t"));
    assertThat(lockstep.get("k", TEXT, read, () -> "new")).isEqualTo("new");
    assertThat(lockstep.get("none", TEXT, read.withAbsentTtl(Duration.ZERO), () -> null)).isNull();
    assertThat(redis.exists("none")).isFalse();
  }

  @Test
  void loaderThatReadsItsOwnKeyDoesNotWaitForItself() {
    assertThat(result(onThread(() -> get("k", () -> get("k", () -> "in") + "out"))))
        .isEqualTo("inout");
    assertThat(lockstep.stats().waits()).isZero();
    assertThat(redis.get("k")).endsWith("\ninout");
  }

  @Test
  void unleasedLoadsAreCappedButMayNest() {
    reopen(patient().setMaxUnleasedLoads(1));
    ReadOptions read = ReadOptions.DEFAULT.withoutFill().withWait(Duration.ZERO);
    Pause pause = new Pause();
    Supplier<String> nested = () -> lockstep.get("b", TEXT, read, () -> pause.thenReturn("v"));
    var holder = pause.start(() -> lockstep.get("a", TEXT, read, nested));
    assertThatThrownBy(() -> lockstep.get("c", TEXT, read, () -> fail()))
        .isInstanceOf(CacheUnavailableException.class)
        .hasMessageContaining("max-unleased-loads");
    pause.release();
    assertThat(result(holder)).isEqualTo("v");
    assertThat(lockstep.get("c", TEXT, read, () -> "v")).isEqualTo("v");
  }

  @Test
  void interruptedWriterStillDeletes() {
    get("k", () -> "old");
    var outcome = lockstep.write(List.of("k"), Thread.currentThread()::interrupt);
    assertThat(Thread.interrupted()).isTrue();
    assertThat(outcome).isEqualTo(Lockstep.Outcome.DONE);
    assertThat(redis.exists("k")).isFalse();
  }

  @Test
  void failedDeleteIsReportedAndRetried() {
    get("k", () -> "old");
    redis.configSet("min-replicas-to-write", "1");
    var outcome = lockstep.invalidate(List.of("k"));
    assertThatThrownBy(() -> lockstep.writeStrong(List.of("k"), () -> fail()))
        .isInstanceOf(CacheUnavailableException.class)
        .hasMessageContaining("NOREPLICAS");
    redis.configSet("min-replicas-to-write", "0");
    assertThat(outcome).isEqualTo(Lockstep.Outcome.FAILED);
    eventually(() -> !redis.exists("k"));
    assertThat(lockstep.stats().failedDeletes()).isOne();
  }

  @Test
  void bypassStopsHitsAndFillsButNoDelete() {
    get("cached", () -> "old");
    get(
        "loading",
        () -> {
          beginMaintenance("bypass");
          return "v";
        });
    assertThat(redis.exists("loading")).isFalse();
    assertThat(get("cached", () -> "new")).isEqualTo("new");
    lockstep.invalidate(List.of("cached"));
    assertThat(redis.exists("cached")).isFalse();
    redis.del("lockstep:maintenance");
    eventually(() -> lockstep.maintenanceNotice().isEmpty());
  }

  @Test
  void refusalHoldsTheNoticeFromTheStart() {
    beginMaintenance("refuse");
    reopen(patient());
    assertThatThrownBy(() -> get("k", () -> fail())).hasMessageEndingWith("Back at 5\né");
  }

  @Test
  void maintenanceGoesByTheClockOfRedis() {
    redis.set("lockstep:maintenance", "ls1 maintenance bypass 17\nsoon");
    eventually(() -> lockstep.maintenanceNotice().isPresent());
  }

  @Test
  void outageOpensTheBreakerUntilRedisIsBack() {
    try (Server server = Server.redis()) {
      var connections = Connections.to(server.port, Duration.ofMillis(200));
      lockstep.close();
      lockstep = new Lockstep(connections, new LockstepOptions().setFailOnOutage(true));
      server.kill();
      eventually(() -> tryGet().contains("circuit breaker is open"));
      assertThat(lockstep.stats().loads()).isZero();
      server.startRedis();
      eventually(() -> tryGet().equals("v"));
      connections.destroy();
    }
  }

  private String tryGet() {
    try {
      return get("k", () -> "v");
    } catch (CacheUnavailableException e) {
      return e.getMessage();
    }
  }

  @Test
  void badKeysAreRefusedBeforeAnyLoadOrCommit() {
    for (String key : List.of("", "lockstep:maintenance", "é".repeat(8193))) {
      assertThatIllegalArgumentException().isThrownBy(() -> get(key, () -> fail()));
      assertThatIllegalArgumentException()
          .isThrownBy(() -> lockstep.write(List.of(key), () -> fail()));
    }
    assertThat(get("é".repeat(8192), () -> "v")).isEqualTo("v");
  }

  @Test
  void readsFromReplicasAreRefused() {
    var client = LettuceClientConfiguration.builder().readFrom(ReadFrom.REPLICA_PREFERRED).build();
    var server = new RedisStandaloneConfiguration(Connections.HOST, SERVER.port);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> new Lockstep(new LettuceConnectionFactory(server, client), patient()))
        .withMessageContaining("read-from");
  }
}
