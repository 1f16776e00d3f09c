package lockstep;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Function;
import lockstep.Command.Reply;
import lockstep.Command.Verb;

/** Gets, uses and gives back the right to fill. Each step is one pipeline for all its keys. */
final class Claims {
  private static final int NONCE_DIGITS = 18;
  private static final double TTL_JITTER = 0.1;

  /** A null payload is "not found", and a TTL of zero is not to be cached. */
  record Value(byte[] payload, Duration ttl) {}

  private final Context context;
  private final Notes notes = new Notes(Notes.CAPACITY);

  Claims(Context context) {
    this.context = context;
  }

  /** A key must wait if another reader came first, or a strong write is under way. */
  void lease(List<Miss> misses, ReadOptions read) {
    Duration lifetime = context.options().lease;
    List<Miss> leased =
        mint(misses, miss -> Command.of(Script.LEASE, miss.key, nonce(), miss.token, lifetime));
    check(leased, read, true);
    giveBack(
        leased.stream()
            .filter(miss -> miss.claim == null)
            .map(miss -> new Claim(miss.key, miss.token, List.of(), Moment.UNKNOWN, true))
            .toList());
  }

  /** Uses the notes that are older than the caller's snapshot, and makes those that it lacks. */
  void note(List<Miss> misses, ReadOptions read, long opened) {
    List<Miss> nil = new ArrayList<>();
    List<Miss> unchecked = new ArrayList<>();
    for (Miss miss : misses) {
      miss.claim = notes.find(miss.key, miss.token, read.tags);
      if (miss.claim == null) {
        (miss.token.isEmpty() ? nil : unchecked).add(miss);
      }
    }
    String never = Entry.escape(context.keys().never().getBytes(UTF_8));
    Duration ttl = read.ttl(context.options());
    unchecked.addAll(mint(nil, miss -> Command.of(Script.MARK, miss.key, nonce(), never, ttl)));
    check(unchecked, read, false);
    unchecked.stream().filter(miss -> miss.claim != null).forEach(miss -> notes.put(miss.claim));
    for (Miss miss : misses) {
      miss.next = Miss.Next.LOAD;
      if (miss.claim != null && miss.claim.made() >= opened) {
        miss.claim = null;
      }
    }
  }

  /** Tells whether any of the leases may still be there. */
  boolean extend(List<Claim> leases) {
    Duration lifetime = context.options().lease;
    return context
        .redis()
        .extend(leases, lease -> Command.of(Script.EXTEND, lease.key(), lease.token(), lifetime));
  }

  /** Tells whether all were stored. */
  boolean fill(List<Claim> claims, List<Value> values) {
    List<Claim> sent = new ArrayList<>();
    List<Claim> unused = new ArrayList<>();
    List<Command> fills = new ArrayList<>();
    for (int i = 0; i < claims.size(); i++) {
      if (values.get(i).ttl().isZero() || context.maintenance().current() != null) {
        unused.add(claims.get(i));
      } else {
        sent.add(claims.get(i));
        fills.add(fill(claims.get(i), values.get(i)));
      }
    }
    List<Reply> replies = context.redis().send(fills);
    for (int i = 0; i < sent.size(); i++) {
      Reply reply = replies.get(i);
      notes.forget(sent.get(i));
      if (reply.failure() != null) {
        context.counters().redisFailures.report(sent.get(i).key(), reply.failure().getMessage());
      } else if (!reply.isYes()) {
        context.counters().refusedFills.increment();
      }
      if (reply.failedWith(RedisFailure.Kind.REFUSED)) {
        unused.add(sent.get(i));
      }
    }
    giveBack(unused);
    return replies.stream().filter(Reply::isYes).count() == claims.size();
  }

  private static Command fill(Claim claim, Value value) {
    // Several may have noted one token. With a new one, only the first of them fills.
    String token = claim.isLease() ? claim.token() : Keys.randomHex(Entry.TOKEN_LENGTH);
    Entry entry =
        value.payload() == null
            ? new Entry(Entry.Kind.ABSENT, token, claim.stamps(), new byte[0])
            : new Entry(Entry.Kind.VALUE, token, claim.stamps(), value.payload());
    Duration ttl = value.ttl();
    long jitter = (long) (ttl.toMillis() * ThreadLocalRandom.current().nextDouble(TTL_JITTER));
    return Command.of(
        Script.FILL, claim.key(), claim.token(), entry.toBytes(), ttl.minusMillis(jitter));
  }

  /** Notes stay as they are. */
  void giveBack(Collection<Claim> claims) {
    List<Claim> leases = claims.stream().filter(Claim::isLease).toList();
    List<Reply> replies =
        context.redis().send(leases, l -> Command.of(Script.GIVE_BACK, l.key(), l.token()));
    for (int i = 0; i < leases.size(); i++) {
      RedisFailure failure = replies.get(i).failure();
      if (failure != null) {
        context.counters().redisFailures.report(leases.get(i).key(), failure.getMessage());
      }
    }
  }

  /** Returns the keys that got a token. */
  private List<Miss> mint(List<Miss> misses, Function<Miss, Command> script) {
    List<Reply> replies = context.redis().send(misses, script);
    List<Miss> minted = new ArrayList<>();
    for (int i = 0; i < misses.size(); i++) {
      Miss miss = misses.get(i);
      Reply reply = replies.get(i);
      if (reply.failure() != null) {
        miss.failed(reply.failure());
      } else if (reply.value() == null) {
        miss.next = Miss.Next.WAIT;
      } else {
        miss.token = new String((byte[]) reply.value(), US_ASCII);
        minted.add(miss);
      }
    }
    return minted;
  }

  /** Only once the token is there: a writer that adds its intent after this deletes it next. */
  private void check(List<Miss> misses, ReadOptions read, boolean areLeases) {
    if (misses.isEmpty()) {
      return;
    }
    Duration lifetime = read.longerTtl(context.options()).plus(context.options().watchdogCap);
    if (!areLeases) {
      lifetime = lifetime.plus(read.ttl(context.options()));
    }
    List<Command> commands = new ArrayList<>();
    for (Miss miss : misses) {
      commands.add(Command.of(Verb.EXISTS, context.keys().intent(miss.key)));
    }
    for (String tag : read.tags) {
      commands.add(Command.of(Script.STAMP, tag, nonce(), lifetime));
    }
    List<Reply> replies = context.breaker().guard(commands, context.redis()::send);
    long made = Moment.nanos();
    for (int i = 0; i < misses.size(); i++) {
      Miss miss = misses.get(i);
      try {
        if (replies.get(i).failure() != null) {
          throw replies.get(i).failure();
        }
        if (replies.get(i).isYes()) {
          miss.next = Miss.Next.WAIT;
        } else {
          var stamps = stamps(read.tags, replies.subList(misses.size(), replies.size()));
          miss.claim = new Claim(miss.key, miss.token, stamps, made, areLeases);
          miss.next = Miss.Next.LOAD;
        }
      } catch (RedisFailure failure) {
        miss.failed(failure);
      }
    }
  }

  private static List<Entry.Stamp> stamps(List<String> tags, List<Reply> replies)
      throws RedisFailure {
    List<Entry.Stamp> stamps = new ArrayList<>();
    for (int i = 0; i < tags.size(); i++) {
      if (replies.get(i).failure() != null) {
        throw replies.get(i).failure();
      }
      String token = Entry.stampIn((byte[]) replies.get(i).value());
      if (token == null) {
        throw new RedisFailure(
            RedisFailure.Kind.FOREIGN, "its tag \"" + tags.get(i) + "\" is no tag");
      }
      stamps.add(new Entry.Stamp(tags.get(i).getBytes(UTF_8), token));
    }
    return List.copyOf(stamps);
  }

  private static String nonce() {
    return Keys.randomHex(NONCE_DIGITS);
  }
}
