package lockstep;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.AbstractPlatformTransactionManager;
import org.springframework.transaction.support.DefaultTransactionStatus;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/** A Spring transaction of the conformance driver, on a thread of its own and with no database. */
@SuppressWarnings("serial")
final class DriverUnit extends AbstractPlatformTransactionManager {
  private static final DataSource NEVER_OPENED = Lockstep.watch(new DriverManagerDataSource());
  private static final ThreadLocal<DriverUnit> OF_THREAD = new ThreadLocal<>();

  final Moment opened = Moment.now();
  private final BlockingQueue<Runnable> calls = new LinkedBlockingQueue<>();
  private final CompletableFuture<Void> closed = new CompletableFuture<>();
  private TransactionStatus status;
  private Runnable commit;

  DriverUnit() {
    Pause.onThread(
        () -> {
          OF_THREAD.set(this);
          TransactionTemplate definition = new TransactionTemplate();
          definition.setReadOnly(true); // Or no outage or maintenance would fail its reads.
          status = getTransaction(definition);
          return await(closed);
        });
  }

  /** A unit's thread takes further calls meanwhile, as a loader that writes would make them. */
  static <T> T await(CompletableFuture<T> answer) {
    DriverUnit unit = OF_THREAD.get();
    if (unit != null) {
      answer.thenRun(() -> unit.calls.add(() -> {}));
      while (!answer.isDone()) {
        Server.unchecked(unit.calls::take).run();
      }
    }
    return answer.join();
  }

  String call(Supplier<String> call) {
    return CompletableFuture.supplyAsync(call, calls::add).join();
  }

  String end(Runnable commit) {
    this.commit = commit;
    return call(
        () -> {
          commit(status);
          return "ok";
        });
  }

  void close() {
    closed.complete(null);
  }

  @Override
  protected Object doGetTransaction() {
    return this;
  }

  @Override
  protected void doBegin(Object transaction, TransactionDefinition definition) {
    TransactionSynchronizationManager.bindResource(NEVER_OPENED, this);
  }

  @Override
  protected void doCommit(DefaultTransactionStatus ending) {
    commit.run();
  }

  @Override
  protected void doRollback(DefaultTransactionStatus ending) {}
}
