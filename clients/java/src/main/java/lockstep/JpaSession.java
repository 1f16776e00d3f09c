package lockstep;

import jakarta.persistence.EntityManager;
import java.util.ArrayList;
import java.util.List;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * A persistence context that a transaction or open-in-view has bound to the thread. This class
 * assumes the worst of it, for providers that cannot be asked. Loaded only where JPA is.
 */
class JpaSession {
  private static final boolean HAS_HIBERNATE = UnitOfWork.isPresent("org.hibernate.Session");

  private final Object key;

  JpaSession(Object key) {
    this.key = key;
  }

  static List<JpaSession> ofThread() {
    List<JpaSession> sessions = new ArrayList<>(1);
    for (Object resource : TransactionSynchronizationManager.getResourceMap().values()) {
      if (resource instanceof EntityManagerHolder holder && holder.getEntityManager().isOpen()) {
        EntityManager manager = holder.getEntityManager();
        Object own = manager.getDelegate();
        sessions.add(HAS_HIBERNATE ? HibernateSession.of(own) : new JpaSession(own));
      }
    }
    return sessions;
  }

  /** The same for as long as the context lives. */
  final Object key() {
    return key;
  }

  boolean isEmpty() {
    return false;
  }

  /** Tells whether its objects differ from what was last loaded or flushed. */
  boolean hasChanges() {
    return true;
  }

  /** Called before the context loads anything. */
  void watchReadOnlyEntities() {}
}
