package lockstep;

import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The tokens that reads in old snapshots have left for later units of work to fill against. */
final class Notes {
  static final long CAPACITY = 16 << 20;
  private static final int BYTES_PER_NAME = 128;

  private final Map<String, Claim> oldestFirst = new LinkedHashMap<>();
  private final long capacity;
  private long size;

  Notes(long capacity) {
    this.capacity = capacity;
  }

  /** Returns the key's note with the stamps of just these tags, or null if it does not serve. */
  synchronized Claim find(String key, String token, List<String> tags) {
    Claim note = oldestFirst.get(key);
    if (note == null || !note.token().equals(token)) {
      return null;
    }
    List<Entry.Stamp> stamps =
        note.stamps().stream().filter(stamp -> tags.contains(stamp.name())).toList();
    return stamps.size() < tags.size() ? null : new Claim(key, token, stamps, note.made(), false);
  }

  synchronized void put(Claim note) {
    size -= sizeOf(oldestFirst.remove(note.key()));
    oldestFirst.put(note.key(), note);
    size += sizeOf(note);
    for (Iterator<Claim> notes = oldestFirst.values().iterator(); size > capacity; notes.remove()) {
      size -= sizeOf(notes.next());
    }
  }

  /** Leaves a newer note of the same key alone. */
  synchronized void forget(Claim used) {
    Claim note = oldestFirst.get(used.key());
    if (note != null && note.token().equals(used.token())) {
      size -= sizeOf(oldestFirst.remove(used.key()));
    }
  }

  private static long sizeOf(Claim note) {
    return note == null
        ? 0
        : BYTES_PER_NAME
            + note.key().length()
            + note.stamps().stream().mapToLong(stamp -> BYTES_PER_NAME + stamp.tag().length).sum();
  }
}
