package lockstep;

/** A key that a look did not answer, and what is to become of it. */
final class Miss {
  enum Next {
    /** It is nil or stale, so a token can be had. */
    CLAIM,
    WAIT,
    LOAD
  }

  final String key;
  Next next = Next.CLAIM;

  /** That of the stale entry, and later that of the lease or mark. Empty if there is none. */
  String token = "";

  /** Null if the load is not to fill. */
  Claim claim;

  RedisFailure failure;

  /** Whether the application's pool of connections bounds this load. */
  boolean isPooled;

  Miss(String key) {
    this.key = key;
  }

  Miss failed(RedisFailure failure) {
    this.failure = failure;
    next = Next.LOAD;
    return this;
  }

  boolean metOutage() {
    return failure != null && failure.kind == RedisFailure.Kind.OUTAGE;
  }

  boolean needsPlace() {
    return claim == null && (metOutage() || !isPooled);
  }
}
