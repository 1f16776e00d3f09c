package lockstep;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.support.AopUtils;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.util.ClassUtils;

/**
 * Learns from the calls on a JDBC connection when its transaction's snapshot opened, and whether it
 * has written. JPA, MyBatis and JdbcTemplate all pass through here, and no call is changed.
 */
final class WatchedConnection implements InvocationHandler {
  private static final int NOT_ASKED = -1;
  private static final ClassValue<Class<?>[]> INTERFACES =
      new ClassValue<>() {
        @Override
        protected Class<?>[] computeValue(Class<?> type) {
          return ClassUtils.getAllInterfacesForClass(type);
        }
      };

  private final Connection target;
  private final Object source;
  private volatile long firstStatement = Moment.NOT_YET;
  private volatile boolean written;
  private volatile Endings endings;
  private Object holder;
  private boolean isOutOfSight;
  private int isolation = NOT_ASKED;

  private WatchedConnection(Connection target, Object source) {
    this.target = target;
    this.source = source;
  }

  /** The type is a class where the pool promises its own, as Druid does. */
  static Object watch(Connection target, Object source, Class<?> type) {
    if (Proxy.isProxyClass(target.getClass())
        && Proxy.getInvocationHandler(target) instanceof WatchedConnection) {
      return target;
    }
    WatchedConnection watched = new WatchedConnection(target, source);
    if (type.isInterface()) {
      return proxy(target, INTERFACES.get(target.getClass()), watched);
    }
    return Proxies.extend(
        target,
        call ->
            watched.invoke(
                ((ProxyMethodInvocation) call).getProxy(), call.getMethod(), call.getArguments()));
  }

  boolean isIdle() {
    return firstStatement == Moment.NOT_YET;
  }

  /** Returns null outside a transaction. That begins before its first statement. */
  Endings endings() {
    return endings;
  }

  /** As while a transaction of REQUIRES_NEW runs. */
  boolean isSuspended() {
    return holder != null && TransactionSynchronizationManager.getResource(source) != holder;
  }

  boolean hasWritten() {
    return written;
  }

  /** When the snapshot opened that the next statement reads. */
  long opened() {
    try {
      if (isolation == NOT_ASKED) {
        isolation = target.getTransactionIsolation();
      }
    } catch (SQLException e) {
      return Moment.UNKNOWN;
    }
    return switch (isolation) {
      case Connection.TRANSACTION_READ_UNCOMMITTED -> Moment.UNKNOWN;
      case Connection.TRANSACTION_READ_COMMITTED -> Moment.NOT_YET;
      default -> firstStatement;
    };
  }

  @Override
  public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
    switch (method.getName()) {
      case "commit" -> {
        return commit(proxy, method, arguments);
      }
      case "setAutoCommit" -> {
        if ((Boolean) arguments[0]) {
          return commit(proxy, method, arguments);
        }
        begin();
      }
      case "rollback" -> {
        return rollBack(proxy, method, arguments);
      }
      case "close", "abort" -> {
        return close(proxy, method, arguments);
      }
      case "setTransactionIsolation" -> changeIsolation((Integer) arguments[0]);
      case "createStatement", "prepareStatement", "prepareCall" -> {
        return watchStatement(proxy, method, arguments);
      }
      default -> {}
    }
    return pass(proxy, target, method, arguments);
  }

  private Object commit(Object proxy, Method method, Object[] arguments) throws Throwable {
    Object result = pass(proxy, target, method, arguments);
    end(true);
    return result;
  }

  private Object close(Object proxy, Method method, Object[] arguments) throws Throwable {
    isOutOfSight = false;
    if (written) {
      UnitOfWork.sawUncommitted();
    }
    try {
      return pass(proxy, target, method, arguments);
    } finally {
      end(false);
    }
  }

  /** One to a savepoint leaves the transaction open, and written. */
  private Object rollBack(Object proxy, Method method, Object[] arguments) throws Throwable {
    if (written || UnitOfWork.hasUnflushedChanges()) {
      UnitOfWork.sawUncommitted();
    }
    return method.getParameterCount() == 0
        ? commit(proxy, method, arguments)
        : pass(proxy, target, method, arguments);
  }

  private void begin() {
    if (endings == null) {
      endings = new Endings();
      UnitOfWork.begin(this);
    }
  }

  private void end(boolean outcomeIsKnown) {
    if (isOutOfSight) {
      return;
    }
    final Endings due = endings;
    final boolean hadWritten = written;
    firstStatement = Moment.NOT_YET;
    written = false;
    endings = null;
    if (due != null) {
      due.run(hadWritten, outcomeIsKnown);
    }
  }

  /** A transaction under way keeps its level, so the server can no longer be asked for it. */
  private void changeIsolation(int level) {
    isolation = level;
    written |= !isIdle();
    if (level == Connection.TRANSACTION_READ_UNCOMMITTED) {
      UnitOfWork.sawUncommitted();
    }
  }

  private Object watchStatement(Object connection, Method method, Object[] arguments)
      throws Throwable {
    Statement statement = (Statement) pass(connection, target, method, arguments);
    boolean isPrepared = !method.getName().equals("createStatement");
    int concurrencyAt = isPrepared ? 2 : 1;
    boolean updatesRows =
        method.getParameterCount() > concurrencyAt
            && arguments[concurrencyAt].equals(ResultSet.CONCUR_UPDATABLE);
    String prepared = isPrepared ? (String) arguments[0] : null;
    return proxy(
        statement,
        INTERFACES.get(statement.getClass()),
        (proxy, call, values) -> {
          String name = call.getName();
          if (name.startsWith("execute") || name.equals("addBatch")) {
            String sql = values != null && values[0] instanceof String text ? text : prepared;
            beforeStatement(sql == null ? "" : sql, updatesRows);
          }
          return name.equals("getConnection") ? connection : pass(proxy, statement, call, values);
        });
  }

  private void beforeStatement(String sql, boolean updatesRows) throws SQLException {
    isOutOfSight |= Sql.begins(sql);
    long now = Moment.nanos();
    if (!isOutOfSight && target.getAutoCommit()) {
      UnitOfWork.beforeStatement(null, now, false);
      return;
    }
    begin();
    firstStatement = Math.min(firstStatement, now);
    holder = TransactionSynchronizationManager.getResource(source);
    written = written || isOutOfSight || updatesRows || !Sql.onlyReads(sql);
    UnitOfWork.beforeStatement(this, firstStatement, written);
  }

  private Object pass(Object proxy, Object to, Method method, Object[] arguments) throws Throwable {
    if (method.getName().equals("equals") && method.getParameterCount() == 1) {
      return proxy == arguments[0];
    }
    if (method.getName().equals("unwrap")) {
      if (((Class<?>) arguments[0]).isInstance(proxy)) {
        return proxy;
      }
      beforeStatement("", true); // What is sent through the driver's own object goes unseen.
    }
    return AopUtils.invokeJoinpointUsingReflection(to, method, arguments);
  }

  private static Object proxy(Object target, Class<?>[] types, InvocationHandler handler) {
    return Proxy.newProxyInstance(target.getClass().getClassLoader(), types, handler);
  }
}
