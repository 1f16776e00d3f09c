package lockstep;

/** A point in the life of this process, for {@link ReadOptions#withSnapshot}. Immutable. */
public final class Moment {
  /** When a snapshot opened whose age is unknown: before any token. */
  static final long UNKNOWN = -1;

  /** When a snapshot opens that is still to come: after any token. */
  static final long NOT_YET = Long.MAX_VALUE;

  private static final long START = System.nanoTime();

  final long nanos = nanos();

  private Moment() {}

  /** Take it before the first statement of a transaction. Too early is always safe. */
  public static Moment now() {
    return new Moment();
  }

  static long nanos() {
    return System.nanoTime() - START;
  }
}
