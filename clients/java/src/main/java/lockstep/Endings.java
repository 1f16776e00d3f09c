package lockstep;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/**
 * What waits for the end of one connection's transaction. Spring tells only of its innermost, but
 * the change may be in one that is suspended, another manager's, or not Spring's at all.
 */
final class Endings {
  private final Map<Deleter, Set<Deleter.Target>> deletes = new HashMap<>();
  private final List<Consumer<Boolean>> tasks = new ArrayList<>();

  synchronized void deleteIfWritten(Deleter deleter, Collection<Deleter.Target> targets) {
    deletes.computeIfAbsent(deleter, none -> new HashSet<>()).addAll(targets);
  }

  /** The task is told whether the transaction's outcome is known. */
  synchronized void add(Consumer<Boolean> task) {
    tasks.add(task);
  }

  synchronized void run(boolean written, boolean outcomeIsKnown) {
    if (written) {
      deletes.forEach(Deleter::delete);
    }
    tasks.forEach(task -> task.accept(outcomeIsKnown));
  }
}
