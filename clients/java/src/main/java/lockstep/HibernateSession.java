package lockstep;

import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;
import org.hibernate.collection.spi.PersistentCollection;
import org.hibernate.engine.spi.CollectionEntry;
import org.hibernate.engine.spi.EntityEntry;
import org.hibernate.engine.spi.EntityEntryExtraState;
import org.hibernate.engine.spi.PersistenceContext;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.hibernate.engine.spi.SessionImplementor;
import org.hibernate.engine.spi.Status;
import org.hibernate.event.spi.EventType;
import org.hibernate.event.spi.PostLoadEvent;
import org.hibernate.event.spi.PostLoadEventListener;
import org.hibernate.persister.collection.CollectionPersister;
import org.hibernate.type.Type;

/**
 * Finds the unflushed changes of a Hibernate session. Its own {@code isDirty} cannot serve: that
 * cascades saves and runs the application's callbacks. Loaded only where Hibernate is.
 */
final class HibernateSession extends JpaSession {
  private static final Set<Object> WATCHED_FACTORIES =
      Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));

  private final SessionImplementor session;
  private final PersistenceContext context;

  private HibernateSession(SessionImplementor session) {
    super(session);
    this.session = session;
    this.context = session.getPersistenceContextInternal();
  }

  static JpaSession of(Object session) {
    return session instanceof SessionImplementor own
        ? new HibernateSession(own)
        : new JpaSession(session);
  }

  @Override
  boolean isEmpty() {
    return context.getNumberOfManagedEntities() == 0 && context.getCollectionEntriesSize() == 0;
  }

  @Override
  boolean hasChanges() {
    try {
      return !isEmpty()
          && (session.getActionQueue().hasAnyQueuedActions()
              || hasChangedEntity()
              || hasChangedCollection());
    } catch (RuntimeException e) {
      return true; // As for a reference to an entity that is not saved yet.
    }
  }

  @Override
  void watchReadOnlyEntities() {
    SessionFactoryImplementor factory = session.getFactory();
    if (WATCHED_FACTORIES.add(factory)) {
      PostLoadEventListener listener = LoadedState::keep;
      factory.getEventEngine().getListenerRegistry().appendListeners(EventType.POST_LOAD, listener);
    }
  }

  private boolean hasChangedEntity() {
    for (var managed : context.reentrantSafeEntityEntries()) {
      if (managed.getValue().getStatus() != Status.LOADING
          && isChanged(managed.getKey(), managed.getValue())) {
        return true;
      }
    }
    return false;
  }

  private boolean isChanged(Object entity, EntityEntry entry) {
    Object[] loaded = LoadedState.of(entry);
    if (loaded == null) {
      return entry.getPersister().isMutable();
    }
    Object[] current = entry.getPersister().getValues(entity);
    Type[] types = entry.getPersister().getPropertyTypes();
    for (int i = 0; i < types.length; i++) {
      if (current[i] != loaded[i]
          && (types[i].isCollectionType() || types[i].isDirty(loaded[i], current[i], session))) {
        return true;
      }
    }
    return false;
  }

  private boolean hasChangedCollection() {
    boolean[] found = {false};
    context.forEachCollectionEntry((held, entry) -> found[0] |= isAltered(held, entry), false);
    return found[0];
  }

  private static boolean isAltered(PersistentCollection<?> collection, CollectionEntry entry) {
    CollectionPersister persister = entry.getLoadedPersister();
    if (collection.isDirty() || collection.hasQueuedOperations()) {
      return true;
    }
    // An element may have been changed in place.
    return collection.wasInitialized()
        && persister != null
        && persister.isMutable()
        && !collection.equalsSnapshot(persister);
  }

  /**
   * What a read-only entity held when it was loaded. Hibernate keeps no copy, yet hands a loader
   * the object that its caller may have changed.
   */
  private static final class LoadedState implements EntityEntryExtraState {
    private final Object[] values;
    private EntityEntryExtraState next;

    private LoadedState(Object[] values) {
      this.values = values;
    }

    static void keep(PostLoadEvent event) {
      SessionImplementor session = event.getSession();
      EntityEntry entry = session.getPersistenceContextInternal().getEntry(event.getEntity());
      if (entry == null || of(entry) != null || !entry.getPersister().isMutable()) {
        return;
      }
      Object[] values = entry.getPersister().getValues(event.getEntity());
      Type[] types = entry.getPersister().getPropertyTypes();
      try {
        for (int i = 0; i < values.length; i++) {
          if (types[i].isMutable()) {
            values[i] = types[i].deepCopy(values[i], session.getFactory());
          }
        }
      } catch (RuntimeException e) {
        return; // As for a lazy attribute. Without a copy, the entity counts as changed.
      }
      entry.addExtraState(new LoadedState(values));
    }

    /** Returns null if it is unknown. */
    static Object[] of(EntityEntry entry) {
      if (entry.getLoadedState() != null) {
        return entry.getLoadedState();
      }
      LoadedState kept = entry.getExtraState(LoadedState.class);
      return kept == null ? null : kept.values;
    }

    @Override
    public void addExtraState(EntityEntryExtraState state) {
      if (next == null) {
        next = state;
      } else {
        next.addExtraState(state);
      }
    }

    @Override
    public <T extends EntityEntryExtraState> T getExtraState(Class<T> type) {
      if (next == null) {
        return null;
      }
      return type.isInstance(next) ? type.cast(next) : next.getExtraState(type);
    }
  }
}
