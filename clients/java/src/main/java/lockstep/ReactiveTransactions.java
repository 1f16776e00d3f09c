package lockstep;

import java.util.Collection;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.reactive.TransactionContext;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.util.context.ContextView;

/**
 * A reactive transaction belongs to no thread, so nothing tells which one a delete is made in. Each
 * that is open at the time therefore repeats the delete when it ends.
 */
final class ReactiveTransactions implements TransactionExecutionListener {
  private final Map<TransactionExecution, Set<Deleter.Target>> open = new ConcurrentHashMap<>();
  private final Deleter deleter;

  ReactiveTransactions(Deleter deleter) {
    this.deleter = deleter;
  }

  void repeatAtEnd(Collection<Deleter.Target> targets) {
    for (TransactionExecution transaction : open.keySet()) {
      open.computeIfPresent(
          transaction,
          (same, owed) -> {
            owed.addAll(targets);
            return owed;
          });
    }
  }

  @Override
  public void afterBegin(TransactionExecution transaction, Throwable failure) {
    if (failure == null) {
      open.put(transaction, new HashSet<>());
    }
  }

  @Override
  public void afterCommit(TransactionExecution transaction, Throwable failure) {
    Set<Deleter.Target> owed = open.remove(transaction);
    if (owed != null) {
      deleter.delete(owed);
    }
  }

  @Override
  public void afterRollback(TransactionExecution transaction, Throwable failure) {
    afterCommit(transaction, failure);
  }

  /** Whether such a transaction has read or written cannot be seen. Loaded only with Reactor. */
  static final class Reads {
    private Reads() {}

    static boolean isReactive(Object result) {
      return result instanceof Mono || result instanceof Flux;
    }

    static Object refuseInTransaction(Object result, String method) {
      return result instanceof Mono<?> mono
          ? Mono.deferContextual(context -> check(context, method, mono))
          : Flux.deferContextual(context -> check(context, method, (Flux<?>) result));
    }

    private static <T> T check(ContextView context, String method, T result) {
      TransactionContext transaction = context.getOrDefault(TransactionContext.class, null);
      if (transaction != null && transaction.isActualTransactionActive()) {
        throw new IllegalStateException(
            method
                + " reads a fenced cache inside a reactive transaction, and would not see that"
                + " transaction's writes; call it outside, or call a method that is not cached");
      }
      return result;
    }
  }
}
