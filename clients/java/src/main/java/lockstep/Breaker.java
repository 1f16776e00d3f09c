package lockstep;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import lockstep.Command.Reply;

/** Spares reads the timeout of a shard that is down. */
final class Breaker {
  private static final int OUTAGES_TO_OPEN = 3;
  private static final long PROBE_NANOS = Duration.ofSeconds(1).toNanos();
  private static final Reply HELD_BACK =
      Reply.failed(new RedisFailure(RedisFailure.Kind.OUTAGE, "its circuit breaker is open"));

  // Only shards whose last read failed are listed, so a healthy read looks up nothing.
  private final List<Shard> troubled = new CopyOnWriteArrayList<>();
  private final Function<String, Predicate<String>> shardOf;
  private final LongSupplier nanoClock;

  Breaker(Function<String, Predicate<String>> shardOf, LongSupplier nanoClock) {
    this.shardOf = shardOf;
    this.nanoClock = nanoClock;
  }

  boolean isIdle() {
    return troubled.isEmpty();
  }

  /** Sends the commands, but for those whose shard's breaker is open. */
  List<Reply> guard(List<Command> commands, Function<List<Command>, List<Reply>> send) {
    List<Reply> replies = troubled.isEmpty() ? send.apply(commands) : sendAdmitted(commands, send);
    for (int i = 0; i < replies.size(); i++) {
      Reply reply = replies.get(i);
      if (!reply.failedWith(RedisFailure.Kind.OUTAGE)) {
        if (!troubled.isEmpty()) {
          succeeded(commands.get(i).keyText());
        }
      } else if (reply != HELD_BACK && !Thread.currentThread().isInterrupted()) {
        failed(commands.get(i).keyText());
      }
    }
    return replies;
  }

  private List<Reply> sendAdmitted(
      List<Command> commands, Function<List<Command>, List<Reply>> send) {
    List<Command> admitted = new ArrayList<>();
    List<Reply> replies = new ArrayList<>();
    for (Command command : commands) {
      boolean admits = admits(command.keyText());
      replies.add(admits ? null : HELD_BACK);
      if (admits) {
        admitted.add(command);
      }
    }
    Iterator<Reply> sent = send.apply(admitted).iterator();
    replies.replaceAll(reply -> reply != null ? reply : sent.next());
    return replies;
  }

  boolean admits(String key) {
    Shard shard = find(key);
    return shard == null || shard.admits(nanoClock.getAsLong());
  }

  void succeeded(String key) {
    Shard shard = find(key);
    if (shard != null) {
      troubled.remove(shard);
    }
  }

  void failed(String key) {
    Shard shard = find(key);
    (shard != null ? shard : add(key, shardOf.apply(key))).failed(nanoClock.getAsLong());
  }

  private synchronized Shard add(String key, Predicate<String> keys) {
    Shard shard = find(key);
    if (shard == null) {
      shard = new Shard(keys);
      troubled.add(shard);
    }
    return shard;
  }

  private Shard find(String key) {
    for (Shard shard : troubled) {
      if (shard.keys.test(key)) {
        return shard;
      }
    }
    return null;
  }

  private static final class Shard {
    final Predicate<String> keys;
    private long outages;
    private long nextProbe;

    Shard(Predicate<String> keys) {
      this.keys = keys;
    }

    synchronized boolean admits(long now) {
      if (outages >= OUTAGES_TO_OPEN && now - nextProbe < 0) {
        return false;
      }
      nextProbe = now + PROBE_NANOS;
      return true;
    }

    synchronized void failed(long now) {
      outages++;
      nextProbe = now + PROBE_NANOS;
    }
  }
}
